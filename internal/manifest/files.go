package manifest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/cli-runtime/pkg/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// file is the content of one file, URL or stream.
type file struct {
	name    string
	content []byte
	// generated says that its line numbers would mean nothing to the user.
	generated bool
	// origins, if set, say where each generated document comes from.
	origins []progress.Source
}

// loader gathers the bytes of the input. The builder could open the sources itself, but it would parse them before
// any limit applied, wait for a URL for ever, and read no other standard input than the process's own.
type loader struct {
	files  []file
	size   int64
	client http.Client
}

func (l *loader) load(ctx context.Context, name string, input Input) error {
	switch {
	case name == "-" && input.Stdin == nil:
		return progress.Errorf(progress.Invalid, `there is no standard input for "-" to read`)
	case name == "-":
		return l.add("stdin", input.Stdin)
	case strings.Contains(name, "://"):
		return l.download(ctx, name)
	}
	paths := []string{name}
	if _, err := os.Stat(name); err != nil {
		if paths, _ = filepath.Glob(name); len(paths) == 0 {
			return unreadable(name, err)
		}
	}
	for _, path := range paths {
		if err := l.loadPath(path, input.Recursive); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) loadPath(path string, recursive bool) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return l.loadFile(path)
	}
	// The separator at the end makes the walk follow a link to a directory.
	visitors, err := resource.ExpandPathsToFileVisitors(nil, path+string(filepath.Separator), recursive, nil, nil)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		path = filepath.Clean(failure.Path)
	}
	if err != nil {
		return unreadable(path, err)
	}
	for _, visitor := range visitors {
		found := visitor.(*resource.FileVisitor).Path
		if !isManifestName(filepath.Base(found)) {
			continue
		}
		if err := l.loadFile(found); err != nil {
			return err
		}
	}
	return nil
}

// isManifestName passes over the companions that macOS ("._") and Emacs (".#") leave beside a file.
func isManifestName(name string) bool {
	return slices.Contains(resource.FileExtensions, strings.ToLower(filepath.Ext(name))) &&
		!strings.HasPrefix(name, "._") && !strings.HasPrefix(name, ".#")
}

func (l *loader) loadFile(path string) error {
	opened, err := os.Open(path)
	if err != nil {
		return unreadable(path, err)
	}
	defer func() { _ = opened.Close() }()
	if info, err := opened.Stat(); err == nil && l.size+info.Size() > maxInputBytes {
		return tooLarge(path)
	}
	return l.add(path, opened)
}

func (l *loader) add(name string, reader io.Reader) error {
	content, err := l.readAll(reader)
	if err != nil {
		return unreadable(name, err)
	}
	return l.keep(file{name: name, content: content})
}

// readAll stops one byte past the limit, which keep then notices.
func (l *loader) readAll(reader io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(reader, maxInputBytes-l.size+1))
}

func (l *loader) keep(loaded file) error {
	l.size += int64(len(loaded.content))
	if l.size > maxInputBytes {
		return tooLarge(loaded.name)
	}
	l.files = append(l.files, loaded)
	return nil
}

func unreadable(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return progress.Errorf(progress.Invalid, "the path %q does not exist", name)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return progress.Errorf(progress.Invalid, "cannot read %s: %v", name, err)
}
