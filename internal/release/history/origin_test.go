package history

import (
	"testing"
	"time"
)

func TestAdopted(t *testing.T) {
	const then = `"2030-01-01T00:00:05Z"`
	created := time.Date(2030, 1, 1, 0, 0, 5, 0, time.UTC)
	for name, test := range map[string]struct {
		recorded time.Time
		entry    string
		want     bool
	}{
		"older than the record":           {created.Add(time.Second), `manager: helm, time: ` + then + `, fieldsV1: {"f:data": {}}`, true},
		"created by Helm in that second":  {created, `manager: helm, time: ` + then + `, fieldsV1: {"f:data": {}}`, false},
		"created by hand in that second":  {created, `manager: kubectl, time: ` + then + `, fieldsV1: {"f:data": {}}`, true},
		"created by hand, no record time": {time.Time{}, `manager: kubectl, time: ` + then + `, fieldsV1: {"f:data": {}}`, true},
		"given a finalizer at once":       {created, `manager: operator, time: ` + then + `, fieldsV1: {"f:metadata": {}}`, false},
		"edited later":                    {created, `manager: kubectl, time: "2030-01-01T00:00:06Z", fieldsV1: {"f:data": {}}`, false},
	} {
		live := object(t, `apiVersion: v1, kind: Secret, metadata: {creationTimestamp: `+then+`, managedFields: [{`+test.entry+`}]}`)
		if got := Adopted(live, test.recorded); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
