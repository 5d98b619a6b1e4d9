package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/test/scenario"
)

const waitLimit = 15 * time.Minute

// errRefused marks an answer with an error status.
var errRefused = errors.New("refused")

// These variables tell the floor's process how to reach the cluster.
const (
	serverVariable = "BENCH_SERVER"
	caVariable     = "BENCH_CA"
	tokenVariable  = "BENCH_TOKEN"
)

// api is a bare client of the test cluster. With client-go, the stopwatch would start at about the memory that it is
// to measure.
type api struct {
	client *http.Client
	server string
	token  string
}

// object has the few fields that the benchmark reads, of Deployments, Widgets, pods and nodes.
type object struct {
	Kind     string
	Metadata struct {
		Name        string
		UID         string
		Generation  int
		Annotations map[string]string
	}
	Spec struct {
		Image    string
		Replicas int
		Taints   []struct{}
	}
	Status struct {
		ObservedGeneration int
		Replicas           int
		UpdatedReplicas    int
		AvailableReplicas  int
	}
}

func (o object) rolledOut() bool {
	wanted := o.Spec.Replicas
	observed := o.Status.ObservedGeneration == o.Metadata.Generation
	onlyUpdated := o.Status.Replicas == wanted && o.Status.UpdatedReplicas == wanted
	return observed && onlyUpdated && o.Status.AvailableReplicas == wanted
}

func connect(server, caFile, token string) (*api, error) {
	certificate, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	return &api{client: &http.Client{Transport: transport, Timeout: waitLimit}, server: server, token: token}, nil
}

// call makes a request, and has read consume the answer.
func (a *api) call(ctx context.Context, method, path string, body []byte, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, a.server+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// A new kind's cache takes a moment to fill.
	if response.StatusCode == http.StatusTooManyRequests {
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
		return a.call(ctx, method, path, body, read)
	}
	if response.StatusCode >= http.StatusBadRequest {
		message, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s was %w: %s", method, path, errRefused, message)
	}
	return read(response.Body)
}

func (a *api) send(ctx context.Context, method, path string, fields scenario.Fields) error {
	body, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return a.call(ctx, method, path, body, func(answer io.Reader) error {
		_, err := io.Copy(io.Discard, answer)
		return err
	})
}

func (a *api) create(ctx context.Context, collection, kind, name string, fields scenario.Fields) error {
	created, err := scenario.NewObject(kind, name, fields)
	if err != nil {
		return err
	}
	return a.send(ctx, http.MethodPost, collection, created.Fields)
}

func (a *api) list(ctx context.Context, collection string) ([]object, error) {
	var list struct{ Items []object }
	err := a.call(ctx, http.MethodGet, collection, nil, func(answer io.Reader) error { return json.NewDecoder(answer).Decode(&list) })
	return list.Items, err
}

// watchUntil watches a collection, and gives the time at which it first saw an object that matches.
func (a *api) watchUntil(ctx context.Context, collection string, matches func(object) bool) (time.Time, error) {
	var seen time.Time
	err := a.call(ctx, http.MethodGet, collection+"?watch=true", nil, func(answer io.Reader) error {
		events := json.NewDecoder(answer)
		for {
			var event struct{ Object object }
			if err := events.Decode(&event); err != nil {
				return err
			}
			if matches(event.Object) {
				seen = time.Now()
				return nil
			}
		}
	})
	// The server ends a watch that falls behind. The next one begins with the present state.
	if errors.Is(err, io.EOF) {
		return a.watchUntil(ctx, collection, matches)
	}
	return seen, err
}

// purge deletes all of a collection, and waits until it is empty.
func (a *api) purge(ctx context.Context, collection string) error {
	return waitUntil(ctx, collection+" is empty", func() (bool, error) {
		// A large collection outlasts one request.
		err := a.send(ctx, http.MethodDelete, collection, scenario.Fields{"gracePeriodSeconds": 0})
		if err != nil && !errors.Is(err, errRefused) {
			return false, err
		}
		left, err := a.list(ctx, collection)
		return len(left) == 0, err
	})
}

func waitUntil(ctx context.Context, what string, holds func() (bool, error)) error {
	for deadline := time.Now().Add(waitLimit); time.Now().Before(deadline); {
		if done, err := holds(); done || err != nil {
			return err
		}
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	return fmt.Errorf("gave up waiting until %s", what)
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
