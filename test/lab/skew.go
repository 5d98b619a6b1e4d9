//go:build e2e

package lab

import (
	"bytes"
	"net/http"
	"regexp"
	"time"
)

var (
	protobuf  = regexp.MustCompile(`application/vnd\.kubernetes\.protobuf`)
	timestamp = regexp.MustCompile(`"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)
)

// Skew makes the cluster's clock seem ahead, by shifting the Date header and the timestamps in JSON replies. To the
// plugin that is the same as its own clock being behind.
func Skew(by time.Duration) Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		r.Header.Del("Accept-Encoding")
		if accept := r.Header.Get("Accept"); protobuf.MatchString(accept) {
			r.Header.Set("Accept", protobuf.ReplaceAllString(accept, "application/json"))
		}
		writer := &skewed{ResponseWriter: w, by: by}
		next(writer, r)
		writer.send(len(writer.pending))
	}
}

type skewed struct {
	http.ResponseWriter
	by      time.Duration
	pending []byte
}

func (s *skewed) WriteHeader(code int) {
	s.Header().Set("Date", time.Now().Add(s.by).UTC().Format(http.TimeFormat))
	s.ResponseWriter.WriteHeader(code)
}

// Write sends whole lines only, so that no timestamp is cut in two.
func (s *skewed) Write(data []byte) (int, error) {
	s.pending = append(s.pending, data...)
	s.send(bytes.LastIndexByte(s.pending, '\n') + 1)
	return len(data), nil
}

func (s *skewed) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s *skewed) send(length int) {
	const layout = `"2006-01-02T15:04:05`
	_, _ = s.ResponseWriter.Write(timestamp.ReplaceAllFunc(s.pending[:length], func(text []byte) []byte {
		moment, err := time.Parse(layout, string(text))
		if err != nil {
			return text
		}
		return moment.Add(s.by).AppendFormat(nil, layout)
	}))
	s.pending = s.pending[length:]
}
