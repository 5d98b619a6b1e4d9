package gate

import (
	"cmp"
	"context"
	"fmt"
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
	api       kubernetes.Interface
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
	if s.givenNamespace != "" {
		s.namespace = s.givenNamespace
		return nil
	}
	var candidates []string
	for _, deployed := range env.Deploy.Services {
		if deployed.Name == s.name && !slices.Contains(candidates, deployed.Namespace) {
			candidates = append(candidates, deployed.Namespace)
		}
	}
	if len(candidates) == 0 {
		candidates = s.namespacesWithIt(ctx, env.Deploy.Namespaces)
	}
	switch len(candidates) {
	case 0:
		s.namespace = env.Namespace
	case 1:
		s.namespace = candidates[0]
	default:
		return fmt.Errorf("service %q may be in the namespaces %s; write service/%s.NAMESPACE:%s", s.name, strings.Join(candidates, ", "), s.name, s.port)
	}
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

// inDeploy is the Service as the deploy will write it, or nil.
func (s *service) inDeploy(deploy Deploy) *corev1.Service {
	for i, deployed := range deploy.Services {
		if deployed.Name == s.name && deployed.Namespace == s.namespace {
			return &deploy.Services[i]
		}
	}
	return nil
}

// checkExists refuses a Service or a port that is certain to be missing after the deploy. It need not be serving now.
func (s *service) checkExists(ctx context.Context, env Environment) error {
	object := s.inDeploy(env.Deploy)
	if object == nil {
		var err error
		object, err = s.get(ctx, s.namespace)
		switch {
		case apierrors.IsNotFound(err) && env.Deploy.MayAddServices:
			env.OnWarning(fmt.Sprintf("service %q, which a gate asks, does not exist yet", s.name))
			return nil
		case apierrors.IsNotFound(err):
			return fmt.Errorf("service %q is neither in namespace %q nor in the deploy", s.name, s.namespace)
		case err != nil, metav1.GetControllerOfNoCopy(object) != nil && env.Deploy.MayAddServices:
			return nil
		}
	}
	if s.portIn(object) == nil {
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
