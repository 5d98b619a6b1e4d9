// Package progress defines what a run reports: a stream of [Event] values that ends in one [Result].
//
// The JSON form of these types is the output of -o json. Within one [SchemaVersion], fields and names are
// added but never removed or changed, so readers should ignore what they do not know.
//
// Messages and log lines come from the cluster unfiltered. Whoever shows them must escape them.
package progress

// SchemaVersion is the version of the JSON form of events and results.
const SchemaVersion = 1
