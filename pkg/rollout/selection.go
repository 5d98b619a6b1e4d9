package rollout

// Selection names objects that are in the cluster: by Resources, Selector or both, or else by a Manifest.
type Selection struct {
	// Resources are kubectl's arguments: {"deploy/web", "sts/db"}, {"deploy", "web", "api"}, or with a Selector
	// just the types, as in {"deploy,sts"}.
	Resources []string
	// Selector is a label selector, as in "tier=web". Without Resources it looks at every built-in kind of workload.
	Selector string
	// Manifest selects the objects that it defines.
	Manifest Manifest
}
