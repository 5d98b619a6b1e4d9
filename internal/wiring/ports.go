package wiring

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// tracePort follows one port of the Service, if it worked before or is meant to start working.
func (t *trace) tracePort(port corev1.ServicePort) {
	var endpoints []PodPort
	old := t.service.livePort(port)
	if old != nil {
		endpoints = t.endpoints(t.service.ref.Name, old)
	}
	worked := len(endpoints) > 0
	required := slices.Contains(t.service.newlyRouted, port.Name)
	if t.missesEveryPort() && port.Name == t.service.Ports[0].Name {
		required = required || worked || t.isFirstDeploy()
	}
	if !worked && !required {
		return
	}
	if worked && t.retires(port, endpoints[0].Port) {
		return
	}
	retargeted := !worked || t.service.selectorChanges() || targetOf(*old) != targetOf(port)
	mayLoseEndpoints := retargeted || len(t.losses) > 0
	if byName(port) && mayLoseEndpoints && !t.requireEndpoints(&port, worked) {
		return
	}

	// A workload may have had endpoints through a label that an operator adds.
	labelledLater := filter(t.losses, func(w *workload) bool { return !w.before.mayMatch(t.service.Selector) && !t.service.selectorChanges() })
	workloads := slices.Concat(t.selected, labelledLater)
	if len(workloads) == 0 && retargeted && t.has(Pods) {
		workloads = t.outsidePod()
	}
	for _, w := range filter(workloads, (*workload).awaited) {
		number, changes := NumberIn(&w.after.Spec, port), retargeted || w.newTemplate
		switch {
		case number == 0, probedPorts(&w.after.Spec).Has(number):
			// The pods are no endpoints of this port, or the rollout itself proves it.
		case worked && changes:
			t.requireStillListening(port, w, endpoints)
		case required && contradicts(&w.after.Spec, port):
			t.requireListening(port, w, endpoints)
		}
	}
}

// livePort finds the port that a port continues: the one with its number, or else the one with its name.
func (s *service) livePort(port corev1.ServicePort) *corev1.ServicePort {
	if s.live == nil {
		return nil
	}
	ports := s.live.Spec.Ports
	i := slices.IndexFunc(ports, func(old corev1.ServicePort) bool {
		return old.Port == port.Port && sameProtocol(old.Protocol, port.Protocol)
	})
	if i < 0 {
		i = slices.IndexFunc(ports, func(old corev1.ServicePort) bool { return old.Name == port.Name })
	}
	if i < 0 {
		return nil
	}
	return &ports[i]
}

// missesEveryPort reports whether the Service's namesake declares none of its targets. A headless Service often has
// a port only for form's sake.
func (t *trace) missesEveryPort() bool {
	if !slices.Contains(t.selected, t.namesake) || t.service.ClusterIP == corev1.ClusterIPNone || len(t.service.Ports) == 0 {
		return false
	}
	return !slices.ContainsFunc(t.service.Ports, func(port corev1.ServicePort) bool { return !contradicts(&t.namesake.after.Spec, port) })
}

// outsidePod presents one of the Service's pods as an unchanged workload, for a deploy that holds none of them.
func (t *trace) outsidePod() []*workload {
	for _, pod := range t.podsWhere(func(pod *corev1.Pod) bool { return !ofJob(pod) && len(unmatched(t.service.Selector, pod.Labels)) == 0 }) {
		spec := &template{PodTemplateSpec: corev1.PodTemplateSpec{Spec: pod.Spec}, object: &unstructured.Unstructured{}, replicas: 1}
		spec.ref = progress.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
		return []*workload{{before: spec, after: spec, serves: true}}
	}
	return nil
}

// requireStillListening adds the link to a port that no probe covers. The templates only hint at where a program
// listens, so the hint decides only if the pods cannot be asked.
func (t *trace) requireStillListening(port corev1.ServicePort, w *workload, endpoints []PodPort) {
	old := endpoints[max(0, slices.IndexFunc(endpoints, func(e PodPort) bool { return slices.Contains(t.mayOwn(e.Pod), w) }))]
	before, after := &cmp.Or(w.before, t.firstLoss(), w.after).Spec, &w.after.Spec
	number := NumberIn(after, port)
	hinted, hints := hintedPorts(before), hintedPorts(after)

	hintLost := hinted.Has(old.Port) && !hints.Has(number)
	hasSubstitute := hints.Has(old.Port) || t.addsPort(before, after) || dropsContainer(before, after, old.Port)
	moved := hintLost && hasSubstitute
	// A request upsets some servers, so one that is not known to speak HTTP is asked only on suspicion.
	suspect := hintLost || number != old.Port || probedPorts(before).Has(old.Port) || t.service.selectorChanges()
	if !suspect && !speaksHTTP(port) {
		return
	}

	link := t.linkToContainer(port, w)
	oldAnswer := t.askTCP(port, old)
	// Pods that stay can be asked now, unless the deploy may also bring them new configuration.
	staysAsItIs := !w.newTemplate && !t.service.selectorChanges() && !readsConfig(after)
	switch {
	case oldAnswer == Refused, oldAnswer == Unreachable && !moved:
		return
	case oldAnswer == Unreachable:
		link.Prediction = Breaks
	case staysAsItIs && t.ask(PodPort{old.Pod, number}) == Listening:
		return
	case staysAsItIs && t.ask(PodPort{old.Pod, number}) == Refused:
		link.Prediction = Breaks
		link.Reason = refusing(link.Reason, old.Pod)
	case moved:
		link.Prediction = ShouldBreak
	default:
		link.Prediction = ShouldHold
		link.MayStartLate = w.newTemplate && !slices.ContainsFunc(after.Containers, func(c corev1.Container) bool { return c.ReadinessProbe != nil })
	}
	t.add(link)
	t.service.reported = t.service.reported || link.Prediction >= MayBreak
}

// requireListening adds the link to a port that is not known to have worked, and that its pods do not declare.
// Only a pod's refusal can fail it.
func (t *trace) requireListening(port corev1.ServicePort, w *workload, endpoints []PodPort) {
	if len(endpoints) > 0 && t.askTCP(port, endpoints[0]) != Refused {
		return
	}
	link := t.linkToContainer(port, w)
	link.Prediction, link.New = ShouldBreak, true
	t.add(link)
	t.service.reported = true
}

func (t *trace) linkToContainer(port corev1.ServicePort, w *workload) Link {
	link := Link{Kind: ToContainer, Service: t.service.ref, Reason: targeting(port), DependsOn: []progress.Ref{t.service.ref, w.ref}, port: &port, workload: w.ref}
	if !declares(&w.after.Spec, port) && len(hintedPorts(&w.after.Spec)) > 0 {
		link.Reason = portMismatch(port, w.after)
	}
	return link
}

func (t *trace) firstLoss() *template {
	if len(t.losses) == 0 {
		return nil
	}
	return t.losses[0].before
}

func (v *view) askTCP(port corev1.ServicePort, endpoint PodPort) Answer {
	if !sameProtocol(port.Protocol, corev1.ProtocolTCP) || endpoint.Pod == "" {
		return Unreachable
	}
	return v.ask(endpoint)
}

// retires warns if a port goes on purpose, and reports whether it does. That is a port for metrics, or a secondary one
// whose container goes too, provided that no route uses it and that another port goes on serving.
func (t *trace) retires(port corev1.ServicePort, number int32) bool {
	for _, w := range filter(t.losses, (*workload).runs) {
		before, after := &w.before.Spec, &w.after.Spec
		dropped := hintedPorts(before).Difference(hintedPorts(after))
		isGone := dropped.Has(number) && !declares(after, port) && !t.addsPort(before, after)
		goesWithSidecar := port.Name != t.service.Ports[0].Name && dropsContainer(before, after, number)
		isSecondary := isForMetrics(port) || goesWithSidecar
		servesOnAnother := slices.ContainsFunc(t.service.Ports, func(other corev1.ServicePort) bool {
			return NumberIn(after, other) != 0 && !dropped.Has(NumberIn(after, other))
		})
		if isGone && isSecondary && servesOnAnother && !t.isRouted(t.service, port) {
			t.warnf("%s goes on serving, but not on every port: %s", t.service.ref.Title(), portMismatch(port, w.after))
			t.service.reported = true
			return true
		}
	}
	return false
}

// addsPort reports whether the new pods have a port that the old ones lacked, and that the Service does not target.
func (t *trace) addsPort(before, after *corev1.PodSpec) bool {
	added := hintedPorts(after).Difference(hintedPorts(before))
	for _, port := range t.service.Ports {
		added.Delete(NumberIn(after, port))
	}
	return len(added) > 0
}

// dropsContainer reports whether the container that had a port is removed, rather than renamed or replaced.
func dropsContainer(before, after *corev1.PodSpec, number int32) bool {
	old, kept := containersOf(before), containersOf(after)
	return len(kept) < len(old) && slices.ContainsFunc(old, func(c corev1.Container) bool {
		stays := slices.ContainsFunc(kept, func(other corev1.Container) bool { return other.Name == c.Name })
		return !stays && hintedPorts(&corev1.PodSpec{Containers: []corev1.Container{c}}).Has(number)
	})
}

var metricsName = regexp.MustCompile(`metric|exporter|prom`)

func isForMetrics(port corev1.ServicePort) bool {
	return metricsName.MatchString(port.Name + " " + port.TargetPort.StrVal)
}

func speaksHTTP(port corev1.ServicePort) bool {
	looksSo := strings.Contains(port.Name+ptr.Deref(port.AppProtocol, ""), "http") || slices.Contains([]int32{80, 443, 8080, 8443}, port.Port)
	return looksSo && !isForMetrics(port)
}

func readsConfig(spec *corev1.PodSpec) bool {
	inVolume := slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
		isProjected := v.Projected != nil && !strings.HasPrefix(v.Name, "kube-api-access-")
		return v.ConfigMap != nil || v.Secret != nil || isProjected
	})
	return inVolume || slices.ContainsFunc(containersOf(spec), func(c corev1.Container) bool {
		return len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, func(variable corev1.EnvVar) bool { return variable.ValueFrom != nil })
	})
}

// containersOf lists a pod's containers and sidecars.
func containersOf(spec *corev1.PodSpec) []corev1.Container {
	isSidecar := func(c corev1.Container) bool {
		return ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
	}
	return slices.Concat(spec.Containers, filter(spec.InitContainers, isSidecar))
}

func declaredPorts(spec *corev1.PodSpec) (ports []corev1.ContainerPort) {
	for _, container := range containersOf(spec) {
		ports = append(ports, container.Ports...)
	}
	return ports
}

// ProbedPort is the port on which the kubelet connects to a pod for a probe, or 0.
func ProbedPort(spec *corev1.PodSpec, probe *corev1.Probe) int32 {
	switch {
	case probe == nil:
	case probe.HTTPGet != nil:
		return NumberIn(spec, corev1.ServicePort{TargetPort: probe.HTTPGet.Port})
	case probe.TCPSocket != nil:
		return NumberIn(spec, corev1.ServicePort{TargetPort: probe.TCPSocket.Port})
	case probe.GRPC != nil:
		return probe.GRPC.Port
	}
	return 0
}

func probedPorts(spec *corev1.PodSpec) sets.Set[int32] {
	ports := sets.New[int32]()
	for _, c := range containersOf(spec) {
		ports.Insert(ProbedPort(spec, c.StartupProbe), ProbedPort(spec, c.ReadinessProbe), ProbedPort(spec, c.LivenessProbe))
	}
	return ports.Delete(0)
}

// hintedPorts are those that a pod declares or probes.
func hintedPorts(spec *corev1.PodSpec) sets.Set[int32] {
	ports := probedPorts(spec)
	for _, declared := range declaredPorts(spec) {
		ports.Insert(declared.ContainerPort)
	}
	return ports
}

func byName(port corev1.ServicePort) bool { return port.TargetPort.StrVal != "" }

// targetOf fills in the default, which is the port's own number.
func targetOf(port corev1.ServicePort) intstr.IntOrString {
	if byName(port) {
		return port.TargetPort
	}
	return intstr.FromInt32(cmp.Or(port.TargetPort.IntVal, port.Port))
}

func sameProtocol(a, b corev1.Protocol) bool {
	return cmp.Or(a, corev1.ProtocolTCP) == cmp.Or(b, corev1.ProtocolTCP)
}

// NumberIn is the number that a Service's port leads to in a pod, or 0 if the pod lacks its name.
func NumberIn(spec *corev1.PodSpec, port corev1.ServicePort) int32 {
	for _, declared := range declaredPorts(spec) {
		if byName(port) && declared.Name == port.TargetPort.StrVal && sameProtocol(declared.Protocol, port.Protocol) {
			return declared.ContainerPort
		}
	}
	return targetOf(port).IntVal
}

func declares(spec *corev1.PodSpec, port corev1.ServicePort) bool {
	number := NumberIn(spec, port)
	return slices.ContainsFunc(declaredPorts(spec), func(declared corev1.ContainerPort) bool {
		return declared.ContainerPort == number && sameProtocol(declared.Protocol, port.Protocol)
	})
}

// contradicts reports whether a pod's spec speaks against a Service's port. One that declares no port says nothing
// about a number.
func contradicts(spec *corev1.PodSpec, port corev1.ServicePort) bool {
	if byName(port) {
		return !declares(spec, port)
	}
	return len(declaredPorts(spec)) > 0 && !hintedPorts(spec).Has(NumberIn(spec, port))
}

func portMismatch(port corev1.ServicePort, t *template) string {
	var declared []string
	for _, candidate := range declaredPorts(&t.Spec) {
		text := spellPort(candidate.ContainerPort, candidate.Protocol)
		if candidate.Name != "" {
			text = fmt.Sprintf("%q (%s)", candidate.Name, text)
		}
		declared = append(declared, text)
	}
	probed := sets.List(probedPorts(&t.Spec))
	switch {
	case len(declared) > 0:
		return fmt.Sprintf("%s, but %s declares only %s", targeting(port), t.ref.Title(), strings.Join(declared, ", "))
	case len(probed) > 0 && !byName(port):
		return fmt.Sprintf("%s, but %s is probed on %d", targeting(port), t.ref.Title(), probed[0])
	}
	return fmt.Sprintf("%s, but %s declares no port", targeting(port), t.ref.Title())
}

func targeting(port corev1.ServicePort) string {
	if byName(port) {
		return fmt.Sprintf("its port %s targets %q", spellPort(port.Port, port.Protocol), port.TargetPort.StrVal)
	}
	return fmt.Sprintf("its port %s targets %d", spellPort(port.Port, port.Protocol), targetOf(port).IntVal)
}

func refusing(reason, pod string) string {
	return fmt.Sprintf("%s; pod %q refuses the connection", reason, pod)
}

func spellPort(number int32, protocol corev1.Protocol) string {
	if sameProtocol(protocol, corev1.ProtocolTCP) {
		return strconv.Itoa(int(number))
	}
	return fmt.Sprintf("%d/%s", number, protocol)
}
