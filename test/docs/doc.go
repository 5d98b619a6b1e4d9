// Package docs tests that the manual's links lead somewhere, and that the flags it names exist.
package docs
