package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

var (
	credentialKey = regexp.MustCompile(`(?i)passw|passphrase|secret|token|credential|private|(pass|pwd|auth|dsn|salt|keys?)$`)
	// referenceKey names a credential that is kept elsewhere, or is no credential despite its ending.
	referenceKey = regexp.MustCompile(`(?i)^existing|(name|ref|topologykey)$`)
)

// IsSecret reports whether an object, which may be nil, is a Secret.
func IsSecret(object *unstructured.Unstructured) bool {
	return object != nil && object.GetKind() == "Secret" && object.GroupVersionKind().Group == corev1.GroupName
}

// AddSecrets hides credentials. In errors they are hidden however short they are.
func (r *Redactor) AddSecrets(secrets ...string) { r.add(credential, secrets...) }

// AddValues hides every string and number of a tree in errors, unless it is short.
func (r *Redactor) AddValues(values any) { r.add(confidentialValue, leaves(values)...) }

// AddObject hides the data of a Secret, and the literal env values of any other object. The object may be nil.
func (r *Redactor) AddObject(object *unstructured.Unstructured) {
	if object == nil {
		return
	}
	names := []string{object.GetName(), object.GetNamespace()}
	// Containers are looked for at any depth, since custom resources have them too.
	walk(object.Object, nil, func(_ []string, value any) {
		container, _ := value.(map[string]any)
		if image, ok := container["image"].(string); ok {
			names = append(names, image)
		}
		variables, _ := container["env"].([]any)
		for _, variable := range variables {
			fields, _ := variable.(map[string]any)
			r.add(envValue, leaves(fields["value"])...)
		}
	})
	r.add(secretData, dataOf(object)...)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.names == nil {
		r.names = sets.New[string]()
	}
	r.names.Insert(names...)
}

// With returns a redactor for the errors of a request about some objects, which may be nil. It hides the data of
// those that are Secrets however short it is, and their keys that have no value.
func (r *Redactor) With(objects ...*unstructured.Unstructured) *Redactor {
	child := &Redactor{parent: r}
	for _, object := range objects {
		if IsSecret(object) {
			child.AddSecrets(dataOf(object)...)
			child.AddSecrets(keysOf(object.Object, func(_ string, value any) bool { return value == nil })...)
		}
	}
	return child
}

// dataOf lists the values of a Secret, those in its last-applied annotation included. It is empty for other objects.
func dataOf(object *unstructured.Unstructured) (texts []string) {
	if !IsSecret(object) {
		return nil
	}
	var lastApplied map[string]any
	_ = json.Unmarshal([]byte(object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &lastApplied) // Most have none.
	for _, secret := range []map[string]any{object.Object, lastApplied} {
		texts = append(texts, keysOf(secret, func(key string, _ any) bool { return len(validation.IsConfigMapKey(key)) > 0 })...)
		for _, text := range slices.Concat(leaves(secret["data"]), leaves(secret["stringData"])) {
			texts = append(texts, text)
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
				text = string(decoded)
				texts = append(texts, text)
			}
			// The password of a connection string is often repeated on its own.
			if address, err := url.Parse(strings.TrimSpace(text)); err == nil {
				password, _ := address.User.Password()
				texts = append(texts, password)
			}
		}
	}
	return texts
}

// keysOf lists a Secret's keys that look mistyped. YAML takes what follows a comma in {password: abc,def} for a key.
func keysOf(secret map[string]any, mistyped func(key string, value any) bool) (keys []string) {
	for _, field := range []string{"data", "stringData"} {
		entries, _ := secret[field].(map[string]any)
		for key, value := range entries {
			if mistyped(key, value) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// AddHelmValues hides what sits under a key that names a credential. It hides the other values too until Rendered is
// called, since any of them may be on its way into a Secret. Short texts are left alone.
func (r *Redactor) AddHelmValues(values map[string]any) {
	walk(values, nil, func(keys []string, value any) {
		if isUnderCredential(keys) {
			r.add(confidentialValue, spell(value)...)
		}
		r.add(helmValue, spell(value)...)
	})
}

// isUnderCredential reports whether one of the keys names a credential, and no later one a reference.
func isUnderCredential(keys []string) (confidential bool) {
	for _, key := range keys {
		namesCredential := confidential || credentialKey.MatchString(key)
		confidential = namesCredential && !referenceKey.MatchString(key)
	}
	return confidential
}

// Rendered is AddManifest for a whole release. From now on, an ordinary value is hidden only if it is in a Secret or
// in an env variable.
func (r *Redactor) Rendered(documents []string) {
	r.AddManifest(documents)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rendered = true
}

// walk visits a tree and every value in it, with the keys that lead there.
func walk(tree any, keys []string, visit func(keys []string, value any)) {
	visit(keys, tree)
	fields, _ := tree.(map[string]any)
	for key, field := range fields {
		walk(field, append(keys, key), visit)
	}
	elements, _ := tree.([]any)
	for _, element := range elements {
		walk(element, keys, visit)
	}
}

// leaves lists the values under a field of any shape, since the wrong shape is one reason for a refusal.
func leaves(tree any) (found []string) {
	walk(tree, nil, func(_ []string, value any) { found = append(found, spell(value)...) })
	return found
}

// spell gives the ways in which a string, a number or a boolean is printed.
func spell(value any) []string {
	switch value := value.(type) {
	case nil, map[string]any, []any:
		return nil
	case float64:
		return []string{fmt.Sprint(value), strconv.FormatFloat(value, 'f', -1, 64)}
	}
	return []string{fmt.Sprint(value)}
}
