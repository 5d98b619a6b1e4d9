package plugin

import (
	"reflect"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

func TestReplayOverridesExactlyTheFlagsGiven(t *testing.T) {
	values := map[string]string{"duration": "7s", "int": "7", "string": "7"}
	for _, group := range flagGroups(newReplayCommand(&app{})) {
		if group.heading != groupTolerance {
			continue
		}
		group.flags.VisitAll(func(flag *pflag.Flag) {
			value := values[flag.Value.Type()]
			if flag.Value.Type() == "bool" {
				value = map[string]string{"true": "false", "false": "true"}[flag.DefValue]
			}
			var given rollout.Tolerance
			cmd := &cobra.Command{}
			addToleranceFlags(cmd.Flags(), &given)
			recorded := rollout.Tolerance{MinReady: "50%", KeepGoing: true, NoFailFast: true, MaxRestarts: new(9)}
			kept := recorded
			if overrideTolerance(cmd.Flags(), &kept); kept != recorded {
				t.Errorf("without flags, %+v became %+v", recorded, kept)
			}
			if err := cmd.Flags().Set(flag.Name, value); err != nil {
				t.Fatal(err)
			}
			var changed rollout.Tolerance
			if overrideTolerance(cmd.Flags(), &changed); !reflect.DeepEqual(changed, given) || changed == (rollout.Tolerance{}) {
				t.Errorf("--%s=%s gave %+v", flag.Name, value, changed)
			}
		})
	}
}
