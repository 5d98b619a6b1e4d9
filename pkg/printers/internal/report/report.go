// Package report renders a run's result in the formats of --report, and writes it to a file.
package report

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Formats render the result of a run that ended at the given time.
var Formats = map[string]func(result *progress.Result, ended time.Time) ([]byte, error){
	"json":     func(result *progress.Result, _ time.Time) ([]byte, error) { return safe.JSON(result, "  ") },
	"junit":    asJUnit,
	"markdown": func(result *progress.Result, _ time.Time) ([]byte, error) { return []byte(Markdown(result)), nil },
	"metrics":  asMetrics,
	"text":     asText,
}

// textRoom is the 4096 bytes that Kubernetes keeps of a termination message, less the mark of a cut. Kubernetes would
// drop the beginning, which says most.
const textRoom = 4096 - 50

// asText is the plain explanation of a run, shortened to fit textRoom: the logs give way first, and then the end.
func asText(result *progress.Result, _ time.Time) ([]byte, error) {
	if d := result.Diff; d != nil {
		names := explain.NamesOf(result)
		return shortText(slices.Concat(explain.Sentence("", result.Message), findingLines("error: ", d.Failures, names),
			findingLines("Warning: ", d.Warnings, names), findingLines("Not checked: ", d.NotChecked, names), explain.Effects(d, names))), nil
	}
	logLines := 0
	for _, failure := range explain.Failures(result) {
		if failure.Log != nil {
			logLines = max(logLines, len(failure.Log.Lines))
		}
	}
	text := textWith(result, logLines)
	for len(strings.Join(text, "\n")) >= textRoom && logLines > 1 {
		logLines = logLines * 3 / 4
		text = textWith(result, logLines)
	}
	return shortText(text), nil
}

func textWith(result *progress.Result, logLines int) []string {
	var lines []string
	if result.Outcome == progress.Succeeded {
		lines = slices.Concat(explain.Sentence("", result.Message), explain.Summary(result, false))
	} else if explain.Unexplained(result) {
		lines = explain.Sentence("error: ", result.Message)
	}
	names := explain.NamesOf(result)
	for _, failure := range explain.Failures(result) {
		if failure.Log != nil && len(failure.Log.Lines) > logLines {
			log := *failure.Log
			cut := len(log.Lines) - logLines
			log.Lines = append([]string{fmt.Sprintf("[... %d lines cut ...]", cut)}, log.Lines[cut:]...)
			failure.Log = &log
		}
		lines = append(lines, explain.Failure(failure, names)...)
	}
	return append(lines, explain.FinalState(result)...)
}

func shortText(lines []string) []byte {
	return []byte(strings.Join(shortened(lines, textRoom), "\n") + "\n")
}

func findingLines(prefix string, findings []progress.Finding, names *explain.Names) (lines []string) {
	for _, finding := range findings {
		lines = append(lines, explain.Finding(prefix, finding, names)...)
	}
	return lines
}

// shortened keeps the first lines that fit, and counts the rest. No line is cut in two, since its first half could be
// another command than the whole.
func shortened(lines []string, limit int) []string {
	for i, line := range lines {
		if limit -= len(line) + 1; limit < 0 {
			return append(lines[:i:i], fmt.Sprintf("[... %d more lines are in the log ...]", len(lines)-i))
		}
	}
	return lines
}

// File is a place where a report can be written.
type File struct {
	path string
	// stream is a device, a pipe or an open descriptor. It is appended to, never replaced.
	stream bool
}

// Check finds out whether a report could be written to path, and leaves what is there as it is.
func Check(path string) (_ File, err error) {
	defer func() { err = describe(path, err) }()
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		file := File{path: followLinks(path)}
		probe, err := file.createBeside()
		if err != nil {
			return File{}, err
		}
		return file, errors.Join(probe.Close(), os.Remove(probe.Name()))
	case err == nil && info.Mode()&fs.ModeNamedPipe != 0:
		// Opening it would block, and closing it would end its reader.
		return File{path: path, stream: true}, nil
	}
	probe, openErr := os.OpenFile(path, os.O_WRONLY, 0)
	if err = cmp.Or(err, openErr); err != nil {
		return File{}, err
	}
	if !info.Mode().IsRegular() || isDescriptor(path) {
		return File{path: path, stream: true}, probe.Close()
	}
	return File{path: followLinks(path)}, probe.Close()
}

// Write replaces the file in one step, so that no reader sees half a report. A file that cannot be replaced,
// such as the bind mount /dev/termination-log, is overwritten in place.
func (f File) Write(content []byte) error {
	if f.stream {
		return Append(f.path, content)
	}
	temporary, err := f.createBeside()
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return describe(f.path, os.WriteFile(f.path, content, 0o666))
	}
	if err != nil {
		return describe(f.path, err)
	}
	defer func() { _ = os.Remove(temporary.Name()) }() // fails once it has been renamed
	if old, err := os.Stat(f.path); err == nil {
		_ = temporary.Chmod(old.Mode().Perm()) // not every file system has modes
	}
	_, err = temporary.Write(content)
	if err = errors.Join(err, temporary.Close()); err == nil && os.Rename(temporary.Name(), f.path) != nil {
		err = os.WriteFile(f.path, content, 0o666)
	}
	return describe(f.path, err)
}

// Append adds content to the end of a file that others write to as well.
func Append(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err == nil {
		_, err = file.Write(content)
		err = errors.Join(err, file.Close())
	}
	return describe(path, err)
}

// createBeside is os.CreateTemp, but leaves the mode to the umask: a collector may run as another user.
func (f File) createBeside() (*os.File, error) {
	name := filepath.Join(filepath.Dir(f.path), ".rollout-watch-"+rand.Text()+".tmp")
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// followLinks gives the file that path leads to, which need not exist, so that a link to it is kept.
func followLinks(path string) string {
	for {
		target, err := os.Readlink(path) // Stat has ruled out a loop
		if err != nil {
			return path
		}
		if !filepath.IsAbs(target) {
			directory, _ := filepath.EvalSymlinks(filepath.Dir(path))
			target = filepath.Join(directory, target)
		}
		path = target
	}
}

// isDescriptor recognises the names of open files, behind which may be the log that our own output goes to.
func isDescriptor(path string) bool {
	return path == "/dev/stdout" || path == "/dev/stderr" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/")
}

// describe names the path that the user gave, not a temporary one.
func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
