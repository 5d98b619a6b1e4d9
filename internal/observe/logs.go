package observe

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

const (
	maxLineLength = 4096
	// firstLines is how much is shown of the start of a long log.
	firstLines = 5
	// maxLogBytes bounds what is read of a few very long lines.
	maxLogBytes = 4 << 20
)

// logOf fetches the end of one run's log. For a run that has ended it also fetches the start, since a program that is
// given a bad flag prints its error first and then a page of usage.
func (o *Observer) logOf(ctx context.Context, namespace string, run fact.ContainerRun) (first, last []string, err error) {
	if o.tail == 0 {
		return nil, nil, nil
	}
	wanted := o.tail
	if run.Ended() {
		// One line more tells whether the start is among them.
		wanted += firstLines + 1
	}
	last, err = o.linesOf(ctx, namespace, run, corev1.PodLogOptions{TailLines: new(int64(wanted)), LimitBytes: new(int64(maxLogBytes))})
	if wholeLog := len(last) < wanted; wholeLog || !run.Ended() {
		return nil, last, err
	}
	// The end explains enough if the start cannot be had.
	first, _ = o.linesOf(ctx, namespace, run, corev1.PodLogOptions{LimitBytes: new(int64(firstLines * maxLineLength))})
	return first[:min(len(first), firstLines)], last[len(last)-o.tail:], nil
}

// linesOf reads a part of one run's log. The kubelet only knows "current" and "previous", and the container may
// restart at any moment, so the lines' own times must show that they belong to that run.
func (o *Observer) linesOf(ctx context.Context, namespace string, run fact.ContainerRun, options corev1.PodLogOptions) ([]string, error) {
	options.Container = run.Container
	var otherRun []string
	for _, previous := range []bool{false, true} {
		var lines []string
		var first time.Time
		options.Previous = previous
		err := o.readLog(ctx, namespace, run.Pod, &options, func(at time.Time, line string) {
			if lines = append(lines, line); first.IsZero() {
				first = at
			}
		})
		// The runtime notes a start only after the process has begun to write, and its times are cut to seconds.
		sinceStart := len(lines) > 0 && first.Unix() >= run.Started-1
		ofThisRun := sinceStart && first.Unix() <= run.Finished+1
		switch {
		case err != nil && !previous:
			return nil, err
		case !run.Ended() || ofThisRun:
			return lines, nil
		case sinceStart, len(lines) > 0 && !previous:
			otherRun = lines
		}
	}
	// A node that reports late may have pruned that run already. A later one of the same loop is the next best.
	return otherRun, nil
}

// readLog passes on each line of a log, with the time at which the node received it.
func (o *Observer) readLog(ctx context.Context, namespace, pod string, options *corev1.PodLogOptions, each func(time.Time, string)) error {
	client, err := o.client(corev1.SchemeGroupVersion)
	if err != nil {
		return err
	}
	options.Timestamps = true
	body, err := client.Get().Namespace(namespace).Resource(fact.Pods).Name(pod).SubResource("log").
		SetHeader("Accept", "application/json, */*").VersionedParams(options, scheme.ParameterCodec).Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }() // nothing is written to it
	for reader := bufio.NewReaderSize(body, maxLineLength); ; {
		// The transport holds megabytes of a busy log, and would hand them all out before it reports the end.
		if ctx.Err() != nil {
			return ctx.Err()
		}
		line, err := readLine(reader)
		// A line without a time is the kubelet's own, such as "unable to retrieve container logs".
		stamp, text, _ := strings.Cut(line, " ")
		if at, unstamped := time.Parse(time.RFC3339Nano, stamp); unstamped == nil {
			each(at, strings.ToValidUTF8(text, "\uFFFD"))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// readLine reads a line, and keeps only as much of it as fits the reader's buffer.
func readLine(reader *bufio.Reader) (string, error) {
	start, cut, err := reader.ReadLine()
	line := string(start)
	if cut {
		line += "..."
	}
	for cut && err == nil {
		_, cut, err = reader.ReadLine()
	}
	return line, err
}
