package source

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/util/version"
)

// Helm is the Helm whose manifest a chart must give. The zero value says that no Helm runs us.
type Helm struct {
	// Major is 3 or 4.
	Major   uint
	version *version.Version
	// build holds the fields of .Capabilities.HelmVersion.
	build map[string]string
}

// buildField matches a field in the Go syntax that `helm version` prints.
var buildField = regexp.MustCompile(`(\w+):"([^"]*)"`)

// Identify asks a Helm program for its version.
func Identify(ctx context.Context, program string) (Helm, error) {
	output, err := exec.CommandContext(ctx, program, "version").Output()
	if err != nil {
		return Helm{}, fmt.Errorf("%s version: %w", program, err)
	}
	helm := Helm{build: map[string]string{}}
	for _, match := range buildField.FindAllStringSubmatch(string(output), -1) {
		helm.build[match[1]] = match[2]
	}
	if helm.version, err = version.ParseGeneric(helm.build["Version"]); err != nil {
		return Helm{}, fmt.Errorf("%s version: %w", program, err)
	}
	helm.Major = helm.version.Major()
	return helm, nil
}

// document is one YAML document of a rendered file.
type document struct{ file, text string }

// Before 4.2.4, Helm took the white space before a separator for a part of it.
var (
	greedySeparator = regexp.MustCompile(`(?:^|\s*\n)---\s*`)
	separator       = regexp.MustCompile(`(?m)^---[ \t]*`)
)

// split lists the documents of the files in order, with the white space that this Helm 4 leaves them.
func (h Helm) split(files map[string]string) (documents []document) {
	between := separator
	if h.version != nil && h.version.LessThan(version.MustParseGeneric("4.2.4")) {
		between = greedySeparator
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for _, text := range between.Split(strings.TrimLeft(files[name], " \t\r\n"), -1) {
			if strings.TrimSpace(text) != "" && !strings.HasPrefix(path.Base(name), "_") {
				documents = append(documents, document{name, text})
			}
		}
	}
	return documents
}

// capabilities3 adds to what is known of the cluster the version that Helm 3's templates see.
func (h Helm) capabilities3(cluster *chartutil.Capabilities) *chartutil.Capabilities {
	capabilities := cluster.Copy()
	if shown := &capabilities.HelmVersion; h.Major == 3 {
		shown.Version = h.build["Version"]
		shown.GitCommit = h.build["GitCommit"]
		shown.GitTreeState = h.build["GitTreeState"]
		shown.GoVersion = h.build["GoVersion"]
	}
	return capabilities
}

// capabilities4 turns what Helm 3's SDK has learned of the cluster into what Helm 4's templates see.
func (h Helm) capabilities4(cluster *chartutil.Capabilities) *common.Capabilities {
	capabilities := &common.Capabilities{
		APIVersions: common.VersionSet(cluster.APIVersions),
		KubeVersion: common.KubeVersion{Version: cluster.KubeVersion.Version, Major: cluster.KubeVersion.Major, Minor: cluster.KubeVersion.Minor},
		HelmVersion: common.DefaultCapabilities.HelmVersion,
	}
	if shown := &capabilities.HelmVersion; h.Major >= 4 {
		shown.Version = h.build["Version"]
		shown.GitCommit = h.build["GitCommit"]
		shown.GitTreeState = h.build["GitTreeState"]
		shown.GoVersion = h.build["GoVersion"]
		shown.KubeClientVersion = h.build["KubeClientVersion"]
	}
	return capabilities
}
