// Package selection finds the objects that a command names: [Parse] reads kubectl's TYPE/NAME arguments,
// [Query.Terms] maps them to the server's resources, and a [Finder] reads them, or waits for them. It never writes.
package selection
