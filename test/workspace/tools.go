package workspace

import (
	"fmt"
	"slices"
	"strings"
)

// Tool is a way to deploy what WriteApp saved. Its scripts find their time limit in $T.
type Tool struct {
	Name string
	// Seed deploys without waiting.
	Seed string
	// Deploy deploys and waits. For our own tools it is a single command, to which flags may be appended.
	Deploy string
	// Ours says that the tool is a form of rollout-watch.
	Ours bool
	// Previews says that Deploy only foretells the verdict, and writes nothing.
	Previews bool
}

// Apply is the plain kubectl command that most tools seed with.
const Apply = "kubectl apply -f app.yaml"

const (
	upgrade = " upgrade --install app ./chart"
	wait    = " --wait --wait-for-jobs --timeout=$T"

	rolloutStatus = `set -e
` + Apply + ` -o name >applied
for o in $(grep '\.apps/' applied); do kubectl rollout status $o --timeout=$T; done
for o in $(grep '^job' applied); do kubectl wait $o --for=condition=Complete --timeout=$T; done`

	kubedog = `set -e
` + Apply + ` -o json >applied
jq '[.items[]? // . | select(.spec.template)] | group_by(.kind) | map({key: (.[0].kind + "s"),
    value: map({ResourceName: .metadata.name, Namespace: .metadata.namespace})}) | from_entries' applied |
kubedog multitrack --timeout=${T%s}`
)

// RolloutWatch is the plugin's kubectl form.
var RolloutWatch = Tool{Name: "rollout-watch", Ours: true, Seed: Apply, Deploy: "kubectl rollout-watch -f app.yaml --timeout=$T"}

// RolloutWatchHelm is its Helm form.
var RolloutWatchHelm = Tool{Name: "rollout-watch-helm", Ours: true, Seed: "helm3" + upgrade, Deploy: "kubectl rollout-watch helm" + upgrade + " --timeout=$T"}

// inNode runs the plugin where the test cluster's registries have their names, with trust in their certificate.
const inNode = `"$CLUSTER" exec env -i -C "$PWD" HOME="$PWD" KUBECONFIG="$KUBECONFIG" SSL_CERT_FILE="$("$CLUSTER" state)/tls.crt" \
    "$(command -v kubectl-rollout_watch)"`

var tools = []Tool{
	RolloutWatch,
	RolloutWatchHelm,
	{Name: "diff", Ours: true, Previews: true, Seed: Apply, Deploy: inNode + " diff -f app.yaml --check-images"},
	{Name: "diff-helm", Ours: true, Previews: true, Seed: "helm3" + upgrade, Deploy: inNode + " helm diff --install app ./chart --check-images"},
	{Name: "kubectl", Seed: Apply, Deploy: rolloutStatus},
	{Name: "helm3", Seed: "helm3" + upgrade, Deploy: "helm3" + upgrade + wait},
	{Name: "helm4", Seed: "helm" + upgrade, Deploy: "helm" + upgrade + wait},
	// test/tools does not install these two.
	{Name: "kapp", Seed: "kapp deploy -y -a app -f app.yaml --wait=false", Deploy: "kapp deploy -y --tty -a app -f app.yaml --wait-timeout=$T"},
	{Name: "kubedog", Seed: Apply, Deploy: kubedog},
}

// ToolNames lists the tools, for a message.
func ToolNames() string {
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, ", ")
}

// Tools looks tools up by name.
func Tools(names []string) ([]Tool, error) {
	var found []Tool
	for _, name := range names {
		index := slices.IndexFunc(tools, func(tool Tool) bool { return tool.Name == name })
		if index < 0 {
			return nil, fmt.Errorf("no tool is named %q; there are %s", name, ToolNames())
		}
		if slices.Contains(found, tools[index]) {
			return nil, fmt.Errorf("tool %s is named twice", name)
		}
		found = append(found, tools[index])
	}
	return found, nil
}
