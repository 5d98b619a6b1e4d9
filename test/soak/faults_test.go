//go:build e2e && soak

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// Each fault starts, and returns what ends it.
var faults = []struct {
	name  string
	start func(*lab.Proxy) (end func())
}{
	{"outage", func(p *lab.Proxy) func() { p.Down(); return p.Up }},
	{"hung watches", func(p *lab.Proxy) func() { p.HangWatches(); return func() {} }},
	{"closed watches", func(p *lab.Proxy) func() { p.CloseWatches(); return func() {} }},
	{"expired watches", onReconnect(lab.Expire().When(lab.ResumesWatch))},
	{"429", onReconnect(lab.Refuse(http.StatusTooManyRequests))},
	{"500", onReconnect(lab.Refuse(http.StatusInternalServerError))},
	{"503", onReconnect(lab.Refuse(http.StatusServiceUnavailable))},
	{"lost replies", func(p *lab.Proxy) func() { return p.Inject(lab.LoseReply().When(lab.IsWrite)) }},
}

func onReconnect(fault lab.Fault) func(*lab.Proxy) func() {
	return func(p *lab.Proxy) func() {
		defer p.CloseWatches()
		return p.Inject(fault)
	}
}

// unleashFaults strikes one to six times, the first at about the time of the writes, until calm is called.
func unleashFaults(proxy *lab.Proxy, random *rand.Rand, log *timeline) (calm func()) {
	ctx, cancel := context.WithCancel(context.Background())
	pauseUpTo := func(limit time.Duration) {
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(random.Int64N(int64(limit)))):
		}
	}
	var striking sync.WaitGroup
	striking.Go(func() {
		pauseUpTo(200 * time.Millisecond)
		for range 1 + random.IntN(6) {
			if ctx.Err() != nil {
				return
			}
			fault := faults[random.IntN(len(faults))]
			log.add("FAULT %s", fault.name)
			end := fault.start(proxy)
			pauseUpTo(2 * time.Second)
			end()
			log.add("FAULT over")
			pauseUpTo(2 * time.Second)
		}
	})
	return func() {
		cancel()
		striking.Wait()
	}
}

// timeline interleaves faults and events, to explain a wrong verdict.
type timeline struct {
	mu    sync.Mutex
	lines strings.Builder
}

func (t *timeline) add(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintln(&t.lines, time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

func (t *timeline) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lines.String()
}
