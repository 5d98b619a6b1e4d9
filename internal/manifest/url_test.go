package manifest

import (
	"net/http"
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
		err := (&loader{client: http.Client{Transport: silentServer{}}}).download(t.Context(), "http://127.0.0.1/app.yaml")
		if wantInvalid(t, err, "limit of 30s"); time.Since(began) != maxURLTime {
			t.Errorf("gave up after %s", time.Since(began))
		}
	})
}
