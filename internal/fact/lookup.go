package fact

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Lookup is a question for the cluster. With nothing but Namespace set, it asks for a fresh read of
// everything that is watched in the namespace.
type Lookup struct {
	Namespace string `json:"namespace"`
	// Asked comes back with the answer, which is at least that recent.
	Asked time.Time `json:"asked"`
	// Config asks whether an object exists, or a ResourceQuota has room.
	Config Config `json:"config,omitzero"`
	// Log asks for the log of a container.
	Log ContainerRun `json:"log,omitzero"`
	// Node asks what is wrong with the node of this name.
	Node string `json:"node,omitempty"`
}

// Question is the lookup without its time, so that it equals every other that asks the same.
func (l Lookup) Question() Lookup {
	l.Asked = time.Time{}
	return l
}

// Kinds of Config.
const (
	Secret                = "Secret"
	ConfigMap             = "ConfigMap"
	ServiceAccount        = "ServiceAccount"
	PersistentVolumeClaim = "PersistentVolumeClaim"
	ResourceQuota         = "ResourceQuota"
)

// Config is an object that a pod needs, or one key of it. The Key of a ResourceQuota is the Amounts that a pod requests.
type Config struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Key  string `json:"key,omitempty"`
}

// IsZero reports whether the Config names nothing.
func (c Config) IsZero() bool { return c == Config{} }

func (c Config) String() string {
	object := strings.ToLower(c.Kind) + ` "` + c.Name + `"`
	if c.Key == "" {
		return object
	}
	return `key "` + c.Key + `" of ` + object
}

// QuotaRequest is what a pod asks of a ResourceQuota.
type QuotaRequest struct {
	Name      string
	Requested Amounts
}

// Amounts is a list of resources as the quota's refusals spell it: "limits.cpu=1,pods=1".
type Amounts string

// Quantities parses the list. It is not ok if an amount is no quantity.
func (a Amounts) Quantities() (quantities map[string]resource.Quantity, ok bool) {
	quantities = map[string]resource.Quantity{}
	for part := range strings.SplitSeq(string(a), ",") {
		name, amount, _ := strings.Cut(part, "=")
		quantity, err := resource.ParseQuantity(amount)
		if err != nil {
			return nil, false
		}
		quantities[name] = quantity
	}
	return quantities, true
}

// ContainerRun is one life of a container.
type ContainerRun struct {
	Pod       string `json:"pod"`
	PodUID    UID    `json:"podUID"`
	Container string `json:"container"`
	// Number counts from 0, like restartCount.
	Number int `json:"number"`
	// Started and Finished are Unix times on the node's clock. Finished is 0 while it runs.
	Started  int64 `json:"started,omitempty"`
	Finished int64 `json:"finished,omitempty"`
}

// IsZero reports whether the ContainerRun names nothing.
func (r ContainerRun) IsZero() bool { return r.Pod == "" }

// Ended reports whether the run is over.
func (r ContainerRun) Ended() bool { return r.Finished != 0 }

// Answer is the reply to a Lookup.
type Answer struct {
	Lookup
	// Exists says that the object exists, or that the quota has room.
	Exists bool     `json:"exists,omitempty"`
	Lines  []string `json:"lines,omitempty"`
	// Empty says that a log was read and had no lines.
	Empty bool `json:"empty,omitempty"`
	// Failure says why there is no answer.
	Failure string `json:"failure,omitempty"`
	// Denied says that the failure is a refusal.
	Denied bool `json:"denied,omitempty"`
	// FirstLines are the start of a log that is longer than Lines.
	FirstLines []string `json:"firstLines,omitempty"`
	// NodeTrouble completes `node "a" ...`. It is empty for a sound node.
	NodeTrouble string `json:"nodeTrouble,omitempty"`
}
