// Package register replaces the list of all providers, whose cloud SDKs would take most of the build.
package register

import _ "github.com/external-secrets/external-secrets/pkg/provider/fake"
