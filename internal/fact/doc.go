// Package fact is what a run knows about the cluster: the few fields of each object that the rules need.
//
// Facts are what a recording stores, so they hold no Secret data, env values, commands or annotations.
// Users keep recordings, so a JSON name is never changed or reused, and a new field's zero value must mean "unknown".
// A fact is never modified once it is made.
package fact
