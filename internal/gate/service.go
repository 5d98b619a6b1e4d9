package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// service is a port of a Service that a gate asks.
type service struct {
	// scheme is "https:" or empty, and port is a number or a name.
	scheme, name, givenNamespace, port string

	namespace string
	// declared is the Service as the deploy will write it, or nil.
	declared *corev1.Service
	api      kubernetes.Interface
}

// proxyName spells the Service as the API server's proxy wants it.
func (s *service) proxyName() string { return s.scheme + s.name + ":" + s.port }

func (s *service) get(ctx context.Context, namespace string) (*corev1.Service, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// The gate is asked again anyway, so client-go need not spend ten seconds on a lost server.
	live := &corev1.Service{}
	return live, s.api.CoreV1().RESTClient().Get().Namespace(namespace).Resource("services").Name(s.name).MaxRetries(0).Do(ctx).Into(live)
}

func (s *service) portIn(object *corev1.Service) *corev1.ServicePort {
	for i, port := range object.Spec.Ports {
		isTCP := cmp.Or(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP
		matches := port.Name == s.port || strconv.Itoa(int(port.Port)) == s.port
		if isTCP && matches {
			return &object.Spec.Ports[i]
		}
	}
	return nil
}

// locate settles the namespace: the one given, that of the deploy's Service with this name, or the deploy's own.
func (s *service) locate(ctx context.Context, env Environment) (err error) {
	if s.api, err = kubernetes.NewForConfig(env.Cluster); err != nil {
		return fmt.Errorf("cannot use the cluster's connection settings: %w", err)
	}
	declared := map[string]*corev1.Service{}
	for _, deployed := range env.Deploy.Services {
		if deployed.Name == s.name {
			declared[deployed.Namespace] = &deployed
		}
	}
	if s.givenNamespace != "" {
		s.namespace, s.declared = s.givenNamespace, declared[s.givenNamespace]
		return nil
	}
	candidates := slices.Sorted(maps.Keys(declared))
	if len(candidates) == 0 {
		candidates = s.namespacesWithIt(ctx, env.Deploy.Namespaces)
	}
	if len(candidates) > 1 {
		return fmt.Errorf("service %q may be in the namespaces %s; write service/%s.NAMESPACE:%s", s.name, strings.Join(candidates, ", "), s.name, s.port)
	}
	s.namespace = cmp.Or(cmp.Or(candidates...), env.Namespace)
	s.declared = declared[s.namespace]
	if s.namespace != env.Namespace {
		env.OnNote(fmt.Sprintf("The gates ask service %q in namespace %q, as that is the deploy's", s.name, s.namespace))
	}
	return nil
}

// namespacesWithIt narrows several namespaces down to those that may have the Service, unless none has.
func (s *service) namespacesWithIt(ctx context.Context, namespaces []string) []string {
	if len(namespaces) < 2 {
		return namespaces
	}
	having := slices.DeleteFunc(slices.Clone(namespaces), func(namespace string) bool {
		_, err := s.get(ctx, namespace)
		return apierrors.IsNotFound(err)
	})
	if len(having) == 0 {
		return namespaces
	}
	return having
}

// future is the Service as the deploy will leave it.
func (s *service) future(ctx context.Context) (*corev1.Service, error) {
	if s.declared != nil {
		return s.declared, nil
	}
	return s.get(ctx, s.namespace)
}

// checkExists refuses a Service or a port that is certain to be missing after the deploy. It need not be serving now.
func (s *service) checkExists(ctx context.Context, env Environment) error {
	object, err := s.future(ctx)
	operatorMayChangeIt := s.declared == nil && env.Deploy.MayAddServices && metav1.GetControllerOfNoCopy(object) != nil
	switch {
	case apierrors.IsNotFound(err) && env.Deploy.MayAddServices:
		env.OnWarning(fmt.Sprintf("service %q, which a gate asks, does not exist yet", s.name))
	case apierrors.IsNotFound(err):
		return fmt.Errorf("service %q is neither in namespace %q nor in the deploy", s.name, s.namespace)
	case err == nil && !operatorMayChangeIt && s.portIn(object) == nil:
		return fmt.Errorf("service %q has no TCP port %s", s.name, s.port)
	}
	return nil
}

// denied reports whether the server is certain that the run may not do something in the Service's namespace.
func (s *service) denied(ctx context.Context, verb, resource, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	resource, subresource, _ := strings.Cut(resource, "/")
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: verb, Resource: resource, Subresource: subresource, Namespace: s.namespace, Name: name}
	review, err := s.api.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && !review.Status.Allowed && review.Status.EvaluationError == ""
}
