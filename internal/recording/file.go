package recording

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// stamp starts the header line.
type stamp struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

var current = stamp{Format: "rollout-watch-recording", Version: 1}

// maxLine is far above the first list of 10,000 workloads.
const maxLine = 128 << 20

// A value takes hundreds of bytes once decoded, so a line's values are limited too, as those of a manifest are.
const (
	maxCommas          = 1_200_000
	maxCommasPerObject = 1_000
)

// ErrCutOff is returned for a file that ends in the middle of a line.
var ErrCutOff = errors.New("the recording is cut off")

// Writer writes each entry at once, so that a killed run leaves all that it saw.
type Writer struct {
	encoder *json.Encoder
}

// NewWriter writes the header.
func NewWriter(out io.Writer, header Header) (*Writer, error) {
	w := &Writer{json.NewEncoder(out)}
	w.encoder.SetEscapeHTML(false)
	return w, w.encoder.Encode(struct {
		stamp
		Header
	}{current, header})
}

// Write adds an entry.
func (w *Writer) Write(entry Entry) error { return w.encoder.Encode(entry) }

// Reader reads a recording, one entry at a time.
type Reader struct {
	Header Header
	lines  *bufio.Scanner
	line   int
}

// NewReader reads and checks the header.
func NewReader(in io.Reader) (*Reader, error) {
	// A file that went through a Windows shell or editor may have come back with a byte order mark.
	r := &Reader{lines: bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))}
	r.lines.Buffer(nil, maxLine)
	line, err := r.nextLine()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var found stamp
	switch {
	case json.Unmarshal(line, &found) != nil || found.Format != current.Format:
		return nil, errors.New("this is not a recording made with --record: its first line is not a recording's header")
	case found.Version != current.Version:
		return nil, fmt.Errorf("the recording has format version %d, and this release reads version %d; upgrade rollout-watch", found.Version, current.Version)
	}
	r.Header.Default = unrecordedDefaults()
	if err := json.Unmarshal(line, &r.Header); err != nil {
		return nil, fmt.Errorf("line 1 of the recording is damaged: %w", err)
	}
	return r, nil
}

// unrecordedDefaults stand in for the tolerances that a header lacks. The first release recorded none, and differed
// from today in these.
func unrecordedDefaults() tolerance.Defaults {
	defaults := tolerance.Current()
	defaults.FailedPulls = 1
	defaults.DefectGrace = defaults.ConfigGrace
	defaults.LivenessProof = 0
	return defaults
}

// Read returns the next entry, io.EOF after the last, or ErrCutOff.
func (r *Reader) Read() (Entry, error) {
	var entry Entry
	line, err := r.nextLine()
	if err != nil {
		return entry, err
	}
	number := r.line
	if err = json.Unmarshal(line, &entry); err != nil {
		if _, next := r.nextLine(); errors.Is(next, io.EOF) {
			return entry, ErrCutOff
		}
	} else {
		err = entry.check()
	}
	if err != nil {
		return entry, fmt.Errorf("line %d of the recording is damaged: %w", number, err)
	}
	return entry, nil
}

func (r *Reader) nextLine() ([]byte, error) {
	for r.lines.Scan() {
		if r.line++; len(bytes.TrimSpace(r.lines.Bytes())) > 0 {
			line := r.lines.Bytes()
			if limit := maxCommas + maxCommasPerObject*bytes.Count(line, []byte(`"uid"`)); bytes.Count(line, []byte(",")) > limit {
				return nil, fmt.Errorf("line %d of the recording has more than the limit of %d values", r.line, limit)
			}
			return line, nil
		}
	}
	if err := r.lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d of the recording is longer than the limit of %d MiB", r.line+1, maxLine>>20)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the recording: %w", err)
	}
	return nil, io.EOF
}

// maxDuration keeps a damaged time from setting a replay to work through years of heartbeats.
const maxDuration = 30 * 24 * time.Hour

// check refuses what no run writes, and what the rules and printers therefore do not expect.
func (e *Entry) check() error {
	if e.At < 0 || e.At > maxDuration {
		return errors.New("its time is out of range")
	}
	if e.Event != nil && !hasContent(e.Event) {
		return errors.New("an event lacks its content")
	}
	switch {
	case e.Begin != nil:
		return checkTargets(e.Begin.Targets)
	case e.Join != nil:
		return checkTargets(e.Join.Targets)
	}
	return nil
}

func checkTargets(targets []fact.Target) error {
	for _, target := range targets {
		if target.Workload == nil {
			return errors.New("a target has no workload")
		}
		if err := target.Overrides.Validate(); err != nil {
			return err
		}
	}
	return nil
}

// hasContent reports whether an event has the field that goes with its type.
func hasContent(e *progress.Event) bool {
	switch e.Type {
	case progress.EventStarted:
		return e.Run != nil
	case progress.EventChanged:
		return e.Change != nil
	case progress.EventPod, progress.EventLog:
		return e.Pod != nil
	case progress.EventVerdict:
		return e.Workload != nil
	case progress.EventGate:
		return e.Gate != nil
	case progress.EventResult:
		return false
	}
	return true
}
