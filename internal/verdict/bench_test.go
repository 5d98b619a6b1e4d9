package verdict

import (
	"fmt"
	"testing"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
)

// The cost of one pod's update should not depend on how many other workloads there are.
func BenchmarkNewsOfOnePod(b *testing.B) {
	for _, size := range []int{200, 2000} {
		for _, owned := range []bool{false, true} {
			b.Run(fmt.Sprintf("among %d, owned %t", size, owned), func(b *testing.B) { benchmarkNews(b, size, owned) })
		}
	}
}

func benchmarkNews(b *testing.B, size int, owned bool) {
	st := newStage(b, tolerance.Settings{})
	var updates []fact.Observation
	for i := range size {
		owner := ""
		if owned {
			owner = fmt.Sprint("widget", i)
			updates = append(updates, st.reporting(owner, fact.Health{State: fact.Pending}))
		}
		updates = append(updates, st.deployment(fmt.Sprint("app", i), 1, 0, func(d, _ *fact.Workload) { d.Owner = fact.UID(owner) })...)
	}
	if owned {
		st.begin(updates, judgesChildren)
	} else {
		st.begin(updates)
	}
	for i := 0; b.Loop(); i++ {
		st.elapsed += time.Microsecond
		st.see(st.pod(fmt.Sprintf("app%d-a", i%size), starting))
	}
	if st.end != nil {
		b.Fatalf("the batch ended: %+v", st.end.Outcome)
	}
}
