package fact

import (
	"strings"
	"time"
)

// Lookup is a question for the cluster. With neither Config nor Log set, it asks to read everything
// watched in the namespace again.
type Lookup struct {
	Namespace string `json:"namespace"`
	// Asked comes back with the answer, which is at least that recent.
	Asked  time.Time `json:"asked"`
	Config Config    `json:"config,omitzero"`
	Log    Run       `json:"log,omitzero"`
}

// Kinds of Config.
const (
	Secret                = "Secret"
	ConfigMap             = "ConfigMap"
	ServiceAccount        = "ServiceAccount"
	PersistentVolumeClaim = "PersistentVolumeClaim"
	// ResourceQuota takes for its key what it must have room for, such as "limits.cpu=1,pods=1".
	ResourceQuota = "ResourceQuota"
)

// Config is an object that a pod needs, or one key of it.
type Config struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Key  string `json:"key,omitempty"`
}

func (c Config) String() string {
	object := strings.ToLower(c.Kind) + ` "` + c.Name + `"`
	if c.Key == "" {
		return object
	}
	return `key "` + c.Key + `" of ` + object
}

// Run is one life of a container.
type Run struct {
	Pod       string `json:"pod"`
	PodUID    UID    `json:"podUID"`
	Container string `json:"container"`
	// Number counts from 0, like restartCount.
	Number int `json:"number"`
	// Started and Finished are Unix times on the node's clock. Finished is 0 while it runs.
	Started  int64 `json:"started,omitempty"`
	Finished int64 `json:"finished,omitempty"`
}

// Answer is the reply to a Lookup.
type Answer struct {
	Lookup
	Exists bool     `json:"exists,omitempty"`
	Lines  []string `json:"lines,omitempty"`
	// Empty says that a log was read and had no lines.
	Empty bool `json:"empty,omitempty"`
	// Failure says why there is no answer.
	Failure string `json:"failure,omitempty"`
	// Denied says that the failure is a refusal.
	Denied bool `json:"denied,omitempty"`
}
