// Package docs reads the commands of the manual from its pages, and says which test runs each. Its own tests check
// that the manual's links lead somewhere, and that the flags, targets and versions it names exist.
package docs
