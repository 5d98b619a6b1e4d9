// Package register replaces the list of all generators, which no scenario uses.
package register
