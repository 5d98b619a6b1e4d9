// Package yamlfile reads the files that a user gives us: manifests, Helm values and health rules. It applies the
// limits on input before any library expands a file, finds the line of a field, and explains broken YAML.
//
// Its errors have the outcome Invalid and name the file. None quotes a value or a URL's credentials.
package yamlfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"sync/atomic"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// downloadTries is kubectl's number.
const downloadTries = 3

// File is the content of a file, a URL or a stream.
type File struct {
	Name    string
	Content []byte
}

// Reader reads the files of one input. The limits hold for all of them together. Its zero value is ready to use.
type Reader struct {
	client     http.Client
	bytes      int64
	objects    int
	aliasBytes atomic.Int64
}

// ReadStream reads a stream to its end.
func (r *Reader) ReadStream(name string, stream io.Reader) (File, error) {
	content, err := io.ReadAll(io.LimitReader(stream, MaxBytes-r.bytes+1))
	if err != nil {
		return File{}, Unreadable(name, err)
	}
	if r.bytes += int64(len(content)); r.bytes > MaxBytes {
		return File{}, Errorf(progress.Source{File: name}, "the input is larger than the limit of %d MiB", MaxBytes/mebibyte)
	}
	return File{name, content}, nil
}

// ReadFile reads a local file.
func (r *Reader) ReadFile(path string) (File, error) {
	file, err := os.Open(path)
	if err != nil {
		return File{}, Unreadable(path, err)
	}
	defer func() { _ = file.Close() }()
	return r.ReadStream(path, file)
}

// ReadURL downloads a file. Its name is the URL without login and query.
func (r *Reader) ReadURL(ctx context.Context, address string) (File, error) {
	ctx, cancel := context.WithTimeout(ctx, maxURLTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		// Neither the address nor the error can be shown: there is no telling which part is the password.
		return File{}, progress.Errorf(progress.Invalid, "the URL given to -f is malformed; escape any special characters in it")
	}
	request.Close = true
	name := (&url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: request.URL.Path}).String()
	if request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return File{}, Unreadable(name, errors.New("only http and https URLs are supported"))
	}

	var file File
	var retriable bool
	tries := 0
	err = kube.Retry(ctx, func(error) bool { return retriable && tries < downloadTries }, func(context.Context) (err error) {
		tries++
		file, retriable, err = r.download(name, request)
		return err
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return File{}, Unreadable(name, fmt.Errorf("it took longer than the limit of %s", maxURLTime))
	}
	return file, err
}

func (r *Reader) download(name string, request *http.Request) (_ File, retriable bool, _ error) {
	response, err := r.client.Do(request)
	if err != nil {
		return File{}, kube.Transient(err), Unreadable(name, errors.New(redact.URLs(kube.Reason(err))))
	}
	defer func() { _ = response.Body.Close() }()
	if code := response.StatusCode; code != http.StatusOK {
		retriable = code >= http.StatusInternalServerError || code == http.StatusTooManyRequests
		return File{}, retriable, Unreadable(name, fmt.Errorf("the server answered %d %s", code, http.StatusText(code)))
	}
	file, err := r.ReadStream(name, response.Body)
	return file, r.bytes <= MaxBytes, err
}

// Unreadable is the error for a file that cannot be opened or read.
func Unreadable(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return progress.Errorf(progress.Invalid, "the path %q does not exist", name)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return progress.Errorf(progress.Invalid, "cannot read %s: %v", name, err)
}

// Errorf is the error for a mistake at a place in the input.
func Errorf(at progress.Source, format string, args ...any) error {
	return progress.Errorf(progress.Invalid, "%s: %s", Where(at), fmt.Sprintf(format, args...))
}

// Where spells a place so that editors and terminals can jump to it: "app.yaml:12 (document 2)".
func Where(at progress.Source) string {
	place := at.File
	if at.Line > 0 {
		place += fmt.Sprintf(":%d", at.Line)
	}
	if at.Document > 0 {
		place += fmt.Sprintf(" (document %d)", at.Document)
	}
	return place
}
