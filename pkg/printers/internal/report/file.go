package report

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// File is a place where a report can be written.
type File struct {
	path string
	// stream is a device, a pipe or an open descriptor. It is appended to, never replaced.
	stream bool
}

// Check finds out whether a report could be written to path, and leaves what is there as it is.
func Check(path string) (File, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		file := File{path: followLinks(path)}
		probe, err := file.createBeside()
		if err != nil {
			return File{}, describe(path, err)
		}
		return file, errors.Join(probe.Close(), os.Remove(probe.Name()))
	case err != nil:
		return File{}, describe(path, err)
	case info.IsDir():
		return File{}, fmt.Errorf("%s: is a directory", path)
	case info.Mode()&fs.ModeNamedPipe != 0:
		// Opening it would block, and closing it would end its reader.
		return File{path: path, stream: true}, nil
	}
	probe, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return File{}, describe(path, err)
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
		return f.writeInPlace(content, os.O_APPEND)
	}
	temporary, err := f.createBeside()
	if err != nil {
		if !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
			return describe(f.path, err)
		}
		return f.writeInPlace(content, os.O_TRUNC)
	}
	defer func() { _ = os.Remove(temporary.Name()) }() // fails once it has been renamed
	if old, err := os.Stat(f.path); err == nil {
		_ = temporary.Chmod(old.Mode().Perm()) // not every file system has modes
	}
	_, err = temporary.Write(content)
	if err := errors.Join(err, temporary.Close()); err != nil {
		return describe(f.path, err)
	}
	if os.Rename(temporary.Name(), f.path) != nil {
		return f.writeInPlace(content, os.O_TRUNC)
	}
	return nil
}

// Append adds content to the end of a file that others write to as well.
func Append(path string, content []byte) error {
	return File{path: path}.writeInPlace(content, os.O_APPEND)
}

func (f File) writeInPlace(content []byte, mode int) error {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return describe(f.path, err)
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return describe(f.path, err)
	}
	return nil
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
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
