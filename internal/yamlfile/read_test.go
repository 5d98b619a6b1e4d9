package yamlfile

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type silentServer struct{}

func (silentServer) RoundTrip(request *http.Request) (*http.Response, error) {
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func TestURLTimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := (&Reader{client: http.Client{Transport: silentServer{}}}).ReadURL(t.Context(), "http://127.0.0.1/app.yaml")
		if err == nil || !strings.Contains(err.Error(), "limit of 30s") || time.Since(began) != maxURLTime {
			t.Errorf("gave up after %s with %v", time.Since(began), err)
		}
	})
}
