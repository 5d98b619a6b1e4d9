package source

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/util/version"
)

// Helm is the Helm whose manifest a chart must give. The zero value says that no Helm runs us.
type Helm struct {
	// Major is 3 or 4.
	Major uint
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
	parsed, err := version.ParseGeneric(helm.build["Version"])
	if err != nil {
		return Helm{}, fmt.Errorf("%s version: %w", program, err)
	}
	helm.Major = parsed.Major()
	return helm, nil
}

// olderThan is false if the version is not known.
func (h Helm) olderThan(other string) bool {
	parsed, err := version.ParseGeneric(h.build["Version"])
	return err == nil && parsed.LessThan(version.MustParseGeneric(other))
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
