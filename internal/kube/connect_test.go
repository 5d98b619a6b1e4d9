package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"
)

func TestDiscoveryAsksForTheGroupsWithoutWaitingForTheCoreGroup(t *testing.T) {
	groupsAsked := make(chan struct{})
	mux := http.NewServeMux()
	mux.HandleFunc("/proxy/api", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-groupsAsked:
			fmt.Fprint(w, "{}")
		case <-r.Context().Done():
		}
	})
	mux.HandleFunc("/proxy/apis", func(w http.ResponseWriter, _ *http.Request) {
		close(groupsAsked)
		fmt.Fprint(w, "{}")
	})
	server := httptest.NewServer(mux)
	defer server.Close()

	c, err := Connect(t.Context, &rest.Config{Host: server.URL + "/proxy"}, func(warning string) { t.Error(warning) })
	if err != nil {
		t.Fatal(err)
	}
	c.Close()
}
