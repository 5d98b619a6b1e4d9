package plugin

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers"
)

// recordingMode keeps the log lines in a recording from other users.
const recordingMode = 0o600

// recordingFile is opened before the run, so that a bad path is refused in time, but is emptied only by the first
// write, so that a run which never starts does not cost the previous recording.
type recordingFile struct {
	file    *os.File
	created bool
	started bool
}

func openRecording(timeUp context.Context, path string) (io.WriteCloser, error) {
	if isPipe(path) {
		return openPipedRecording(timeUp, path), nil
	}
	_, statErr := os.Lstat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, recordingMode)
	if err != nil {
		return nil, invalidf("cannot write the recording: %w", err)
	}
	return &recordingFile{file: file, created: errors.Is(statErr, fs.ErrNotExist)}, nil
}

func (r *recordingFile) Write(data []byte) (int, error) {
	if !r.started {
		if err := r.reset(); err != nil {
			return 0, err
		}
		r.started = true
	}
	return r.file.Write(data)
}

func (r *recordingFile) reset() error {
	info, err := r.file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	if err := r.file.Chmod(recordingMode); err != nil {
		return err
	}
	return r.file.Truncate(0)
}

func (r *recordingFile) Close() error {
	err := r.file.Close()
	if r.created && !r.started {
		return errors.Join(err, os.Remove(r.file.Name()))
	}
	return err
}

// refuseOverwriting keeps a slip such as "-f app.yaml --record app.yaml" from destroying the input, and one output
// from replacing another.
func (f *runFlags) refuseOverwriting(cmd *cobra.Command) error {
	manifests, _ := cmd.Flags().GetStringSlice("filename")
	values, _ := cmd.Flags().GetStringSlice("values")
	outputs := []string{f.record}
	for i, report := range f.output.reports {
		if !slices.Contains(f.output.reports[:i], report) {
			_, path, _ := strings.Cut(report, "=")
			outputs = append(outputs, path)
		}
	}
	for i, output := range outputs {
		if overwrites(output, slices.Concat(manifests, values, f.healthRules, cmd.Flags().Args())) {
			return invalidf("%s is an input of this run, and would be overwritten", output)
		}
		if slices.ContainsFunc(outputs[:i], func(earlier string) bool { return collide(earlier, output) }) {
			return invalidf("%s is given for two outputs, and one would be lost: each --report and --record needs its own file", output)
		}
	}
	return nil
}

func overwrites(output string, inputs []string) bool {
	written, err := os.Stat(output)
	return err == nil && written.Mode().IsRegular() && slices.ContainsFunc(inputs, func(input string) bool {
		read, err := os.Stat(input)
		return err == nil && os.SameFile(read, written)
	})
}

// collide reports whether two outputs are one file, which need not exist yet. Streams are appended to, and can be shared.
func collide(a, b string) bool {
	bothStreams := isDescriptor(a) && isDescriptor(b)
	if a == "" || b == "" || bothStreams {
		return false
	}
	if _, err := os.Stat(a); err == nil {
		return overwrites(a, []string{b})
	}
	folderA, errA := os.Stat(filepath.Dir(a))
	folderB, errB := os.Stat(filepath.Dir(b))
	return errA == nil && errB == nil && os.SameFile(folderA, folderB) && filepath.Base(a) == filepath.Base(b)
}

// isDescriptor recognises the names of open files, which are streams even if a regular file is behind them.
func isDescriptor(path string) bool {
	return path == "/dev/stdout" || path == "/dev/stderr" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/")
}

// requestedOutput reads a command line that may not parse, since a mistake must reach the same outputs as a result.
// A report would otherwise keep an earlier run's success.
func requestedOutput(args []string) outputFlags {
	flags := lenientFlags()
	formats := flags.StringArrayP("output", "o", nil, "")
	reports := flags.StringArray("report", nil, "")
	_ = flags.Parse(args) // What was found before a mistake still counts.
	format := "plain"
	for _, given := range *formats {
		// Anything else is the rest of a word such as -nprod.
		if given == "json" || given == "plain" {
			format = given
		}
	}
	// A file that any other argument names may be an input.
	var others []string
	for _, arg := range args {
		if !slices.Contains(*reports, strings.TrimPrefix(arg, "--report=")) {
			others = append(others, possiblePaths(arg)...)
		}
	}
	safe := slices.DeleteFunc(*reports, func(spec string) bool {
		_, path, _ := strings.Cut(spec, "=")
		return overwrites(path, others)
	})
	return outputFlags{Options: printers.Options{Format: format}, reports: safe}
}

// lenientFlags skips the flags that it does not know.
func lenientFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	return flags
}

// possiblePaths covers FILE, -fFILE, -RfFILE, --flag=FILE and lists such as A,B or KEY=FILE.
func possiblePaths(arg string) []string {
	_, value, _ := strings.Cut(arg, "=")
	paths := []string{arg, value}
	if _, attached, ok := strings.Cut(arg, "f"); ok && strings.HasPrefix(arg, "-") {
		paths = append(paths, attached)
	}
	return append(paths, strings.FieldsFunc(strings.Join(paths, ","), func(c rune) bool { return c == ',' || c == '=' })...)
}
