package health

import (
	"bufio"
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
)

//go:embed rules/*.yaml
var shippedFiles embed.FS

// shippedRules are read when the first custom resource is met. A test makes sure that they can be.
var shippedRules = sync.OnceValue(func() (rules []*rule) {
	names, _ := fs.Glob(shippedFiles, "rules/*.yaml")
	for _, name := range names {
		content, _ := shippedFiles.ReadFile(name)
		inFile, err := parse(content)
		if err != nil {
			panic(fmt.Sprintf("%s: %v", name, err))
		}
		rules = append(rules, inFile...)
	}
	return rules
})

// Rules are the user's rules over the shipped ones. Nil stands for the shipped ones alone. It is safe for concurrent use.
type Rules struct {
	own []*rule
}

// HasOwn reports whether the user has a rule that judges the kind.
func (r *Rules) HasOwn(kind schema.GroupVersionKind) bool {
	found := r.forKind(kind)
	return found.own && !found.Configuration
}

// ExpectsStatus reports whether a rule reads the status of the kind, which shows that its operator writes one.
func (r *Rules) ExpectsStatus(kind schema.GroupVersionKind) bool { return r.forKind(kind).judges() }

// IsConfiguration reports whether a rule says that there is nothing to wait for in objects of the kind.
func (r *Rules) IsConfiguration(kind schema.GroupVersionKind) bool {
	return r.forKind(kind).Configuration
}

// ChildKinds lists the custom kinds whose errors count for the objects of this kind that own them.
func (r *Rules) ChildKinds(kind schema.GroupVersionKind) (owned []schema.GroupKind) {
	for _, name := range r.forKind(kind).Owns {
		owned = append(owned, schema.ParseGroupKind(name))
	}
	return owned
}

func (r *Rules) forKind(kind schema.GroupVersionKind) *rule {
	return r.closest(kind, func(candidate *rule) bool { return candidate.When == "" })
}

// forObject is forKind, but also considers the rules that recognise an object by its fields.
func (r *Rules) forObject(s *status) *rule {
	return r.closest(s.object.GroupVersionKind(), func(candidate *rule) bool {
		matches, _ := candidate.When.of(s)
		return matches || candidate.When == ""
	})
}

// closest finds the rule that fits a kind best, and of equals the last. Any rule of the user's wins over the shipped
// ones. If none fits, it gives the zero rule.
func (r *Rules) closest(kind schema.GroupVersionKind, applies func(*rule) bool) *rule {
	best, bestFit := &rule{}, 0
	for _, candidate := range slices.Concat(shippedRules(), cmp.Or(r, &Rules{}).own) {
		if fit := candidate.fit(kind); fit > 0 && fit >= bestFit && applies(candidate) {
			best, bestFit = candidate, fit
		}
	}
	return best
}

// fit is 0 for a rule about something else. Being the user's counts most, then naming the kind, then the group, then
// the version. As in Flux, a rule holds for the other versions too.
func (r *rule) fit(kind schema.GroupVersionKind) int {
	group, version, _ := strings.Cut(r.APIVersion, "/")
	suffix, isPattern := strings.CutPrefix(group, "*")
	fitsPattern := isPattern && strings.HasSuffix(kind.Group, suffix)
	namesKind := r.Kind == kind.Kind || slices.Contains(r.Kinds, kind.Kind)
	isForAllKinds := r.Kind == "" && len(r.Kinds) == 0
	fitsGroup := group == kind.Group || fitsPattern
	fitsKind := namesKind || isForAllKinds
	if !fitsGroup || !fitsKind {
		return 0
	}
	fit := 1
	if r.own {
		fit += 8
	}
	if namesKind {
		fit += 4
	}
	if !isPattern {
		fit += 2
	}
	if version == kind.Version {
		fit++
	}
	return fit
}

// File is a file of the user's rules. It is an alias, so that pkg/rollout can declare the same type without naming this one.
type File = struct {
	// Name is for messages.
	Name    string
	Content []byte
}

// Load reads and compiles the user's rules. The warnings are about rules that will have no effect.
func Load(files []File) (rules *Rules, warnings []string, err error) {
	rules = &Rules{}
	for _, file := range files {
		inFile, err := parse(file.Content)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		for _, r := range inFile {
			if err := r.compile(); err != nil {
				return nil, nil, fmt.Errorf("%s: the rule for %s: %w", file.Name, r.subject(), err)
			}
			group := schema.FromAPIVersionAndKind(r.APIVersion, "").Group
			if scheme.Scheme.IsGroupRegistered(group) {
				warnings = append(warnings, fmt.Sprintf("%s: the rule for %s has no effect, since it is no custom resource; "+
					"the annotation rollout-watch/ready-when makes a supporting object block", file.Name, r.subject()))
				continue
			}
			r.own = true
			rules.own = append(rules.own, r)
			for _, kind := range append([]string{r.Kind}, r.Kinds...) {
				if kinds.Of(schema.GroupKind{Group: group, Kind: kind}).Judged() {
					warnings = append(warnings, fmt.Sprintf("%s: a health rule has no effect on a %s, which is judged by its pods", file.Name, kind))
				}
			}
		}
	}
	return rules, warnings, nil
}

func (r *rule) subject() string { return cmp.Or(r.Kind, strings.Join(r.Kinds, ", "), r.APIVersion) }

// parse reads the rules in all of a file's documents, without compiling them.
func parse(content []byte) (rules []*rule, err error) {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		entries, err := entriesOf(document)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			r := &rule{}
			if err := cmp.Or(yaml.UnmarshalStrict(entry, r), r.validate()); err != nil {
				return nil, fmt.Errorf("rule %d: %w", len(rules)+1, rootCause(err))
			}
			rules = append(rules, r)
		}
	}
	if len(rules) == 0 {
		return nil, errors.New("it has no rules; write a list of them, or give a Kustomization that has spec.healthCheckExprs")
	}
	return rules, nil
}

// entriesOf finds the rules in a list, under the key healthCheckExprs, or in a Kustomization. A document may also be one
// rule. Any other object has none.
func entriesOf(document []byte) (entries []json.RawMessage, err error) {
	if document, err = yaml.YAMLToJSONStrict(document); err != nil {
		return nil, err
	}
	if json.Unmarshal(document, &entries) == nil {
		return entries, nil
	}
	var holder struct {
		HealthCheckExprs []json.RawMessage
		Metadata         json.RawMessage
		Spec             *struct{ HealthCheckExprs []json.RawMessage }
	}
	switch err := json.Unmarshal(document, &holder); {
	case err != nil:
		return nil, errors.New("it is neither a list of rules nor an object that has one as healthCheckExprs")
	case holder.Spec != nil:
		return holder.Spec.HealthCheckExprs, nil
	case holder.HealthCheckExprs != nil, holder.Metadata != nil:
		return holder.HealthCheckExprs, nil
	}
	return []json.RawMessage{document}, nil
}

var apiVersionPattern = regexp.MustCompile(`^(v1|(\*|(\*\.)?[a-z0-9.-]+)/(\*|[a-z0-9]+))$`)

func (r *rule) validate() error {
	judges := r.judges() || r.Grace.Duration != 0
	switch {
	case !apiVersionPattern.MatchString(r.APIVersion):
		return fmt.Errorf("apiVersion must be GROUP/VERSION, but is %q", r.APIVersion)
	case r.Grace.Duration < 0:
		return fmt.Errorf("grace must not be negative, but is %s", r.Grace.Duration)
	case r.MaxBackoff.Duration < 0:
		return fmt.Errorf("maxBackoff must not be negative, but is %s", r.MaxBackoff.Duration)
	case r.Configuration && r.When != "":
		return errors.New("configuration holds for a whole kind, so its rule cannot have when")
	case r.Configuration && judges:
		return errors.New("a kind that is configuration is not judged, so its rule can have neither expressions nor a grace")
	case !r.Configuration && !judges:
		return errors.New("it has no expression, such as current")
	}
	return nil
}

// rootCause drops the YAML library's prefixes, such as "error unmarshaling JSON".
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
