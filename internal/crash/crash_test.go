package crash

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func TestAPanicBecomesAnErrorWithoutAVerdict(t *testing.T) {
	var none []int
	outOfRange := func(i int) { _ = none[i] }
	for name, caught := range map[string]func() error{
		"in the caller": func() error { return Catch(func() error { outOfRange(1); return nil }) },
		"in a worker":   func() error { return Catch(func() error { Parallel(2, 3, outOfRange); return nil }) },
		"in a goroutine of its own": func() error {
			handled := make(chan error, 1)
			ctx := WithHandler(t.Context(), func(err error) { handled <- err })
			go func() {
				defer Recover(ctx)
				outOfRange(1)
			}()
			return <-handled
		},
	} {
		err := caught()
		if progress.OutcomeOf(err) != progress.Errored || !strings.Contains(fmt.Sprint(err), "index out of range") || !strings.Contains(fmt.Sprint(err), "crash_test.go") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAPanicsOwnValueIsNotShown(t *testing.T) {
	if err := Catch(func() error { panic("hunter2") }); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
