package rollout

import (
	"strings"
	"testing"
)

func TestPruneNeedsExactlyOneScope(t *testing.T) {
	for want, scope := range map[string]struct{ applySet, selector string }{"needs either": {}, "not both": {"shop", "app=shop"}} {
		err := ApplyOptions{Prune: true, ApplySet: scope.applySet}.validate(Manifest{Selector: scope.selector})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", scope, err, want)
		}
	}
}
