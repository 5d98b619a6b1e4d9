package extract

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
)

// Pod makes the fact of a pod.
func Pod(p *corev1.Pod) *fact.Pod {
	pod := &fact.Pod{
		Meta:               metaOf(p, kinds.Pod),
		RevisionLabel:      cmp.Or(p.Labels[appsv1.ControllerRevisionHashLabelKey], p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]),
		TemplateGeneration: number(p.Labels["pod-template-generation"]),
		Node:               p.Spec.NodeName,
		MayEnd:             p.Spec.RestartPolicy != corev1.RestartPolicyAlways,
		NeverRestarts:      p.Spec.RestartPolicy == corev1.RestartPolicyNever && !restartsByOwnPolicy(p),
		Phase:              string(p.Status.Phase),
		Volumes:            volumes(p),
	}
	addNeeds(pod, &p.Spec)
	for _, c := range p.Status.Conditions {
		addPodCondition(pod, c)
	}
	if p.Status.Reason != "" {
		pod.Message = message(p.Status.Reason + ": " + p.Status.Message)
	}
	for i := range p.Spec.InitContainers {
		spec := &p.Spec.InitContainers[i]
		c := container(spec, p.Status.InitContainerStatuses)
		c.Init = ptr.Deref(spec.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways
		c.Sidecar = !c.Init
		pod.Containers = append(pod.Containers, c)
	}
	for i := range p.Spec.Containers {
		pod.Containers = append(pod.Containers, container(&p.Spec.Containers[i], p.Status.ContainerStatuses))
	}
	return pod
}

// addNeeds copies the parts of the spec that can keep a pod from starting without its status saying so.
func addNeeds(pod *fact.Pod, spec *corev1.PodSpec) {
	for _, gate := range spec.SchedulingGates {
		pod.SchedulingGates = append(pod.SchedulingGates, gate.Name)
	}
	if spec.SchedulerName != corev1.DefaultSchedulerName {
		pod.Scheduler = spec.SchedulerName
	}
	for _, claim := range spec.ResourceClaims {
		name := cmp.Or(claim.ResourceClaimName, claim.ResourceClaimTemplateName, &claim.Name)
		pod.ResourceClaims = append(pod.ResourceClaims, *name)
	}
	for _, volume := range spec.Volumes {
		if volume.Image != nil {
			pod.VolumeImages = append(pod.VolumeImages, volume.Image.Reference)
		}
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				pod.HostPorts = append(pod.HostPorts, int(port.HostPort))
			}
		}
	}
}

func addPodCondition(pod *fact.Pod, c corev1.PodCondition) {
	holds := c.Status == corev1.ConditionTrue
	switch {
	case c.Type == corev1.PodInitialized:
		pod.Initialized = holds
	case c.Type == corev1.PodReady && holds:
		pod.Ready = true
		pod.ReadySince = c.LastTransitionTime.UTC()
	case c.Type == corev1.PodReady:
		pod.UnreadySince = c.LastTransitionTime.UTC()
	}
	explainsWait := c.Type == corev1.PodScheduled || c.Reason == "ReadinessGatesNotReady"
	if explainsWait && !holds {
		pod.Message = message(c.Message)
	}
}

// restartsByOwnPolicy reports whether a container other than a sidecar overrides the pod's restart policy.
func restartsByOwnPolicy(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool { return c.RestartPolicy != nil }) ||
		slices.ContainsFunc(p.Spec.InitContainers, func(c corev1.Container) bool {
			return c.RestartPolicy != nil && *c.RestartPolicy != corev1.ContainerRestartPolicyAlways
		})
}

func container(spec *corev1.Container, statuses []corev1.ContainerStatus) fact.Container {
	c := fact.Container{Name: spec.Name, Image: spec.Image}
	addProbes(&c, spec)
	if hooks := spec.Lifecycle; hooks != nil {
		c.PostStart = hooks.PostStart != nil
		c.PreStop = hooks.PreStop != nil
	}
	if limit, ok := spec.Resources.Limits[corev1.ResourceMemory]; ok {
		c.MemoryLimit = limit.String()
	}
	at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name })
	if at < 0 {
		return c
	}
	status := &statuses[at]
	c.Restarts = int(status.RestartCount)
	c.Ready = status.Ready
	c.ImageID = status.ImageID
	if running := status.State.Running; running != nil {
		c.Running, c.Started = true, running.StartedAt.UTC()
	}
	if waiting := status.State.Waiting; waiting != nil {
		c.Waiting, c.WaitingMessage = waiting.Reason, message(waiting.Message)
	}
	if end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); end != nil {
		c.Exit = &fact.Exit{
			Code: int(end.ExitCode), Reason: end.Reason, Message: message(end.Message),
			Started: end.StartedAt.UTC(), Finished: end.FinishedAt.UTC(),
		}
	}
	return c
}

func volumes(p *corev1.Pod) (sources map[string]fact.Config) {
	add := func(volume, kind, name string) {
		if sources == nil {
			sources = map[string]fact.Config{}
		}
		source := fact.Config{Kind: kind, Name: name}
		if other, taken := sources[volume]; taken && other != source {
			// The kubelet does not say which of the two lacks the key.
			source = fact.Config{}
		}
		sources[volume] = source
	}
	addKeys := func(volume, kind, name string, items []corev1.KeyToPath) {
		for _, item := range items {
			add(volume+"/"+item.Key, kind, name)
		}
	}
	for _, v := range p.Spec.Volumes {
		switch {
		case v.ConfigMap != nil:
			add(v.Name, fact.ConfigMap, v.ConfigMap.Name)
		case v.Secret != nil:
			add(v.Name, fact.Secret, v.Secret.SecretName)
		case v.Ephemeral != nil:
			add(v.Name, fact.PersistentVolumeClaim, p.Name+"-"+v.Name)
		case v.PersistentVolumeClaim != nil:
			add(v.Name, fact.PersistentVolumeClaim, v.PersistentVolumeClaim.ClaimName)
		// Nearly every pod has the projected volume of its ServiceAccount, which never lacks a key.
		case v.Projected != nil && !strings.HasPrefix(v.Name, "kube-api-access-"):
			for _, part := range v.Projected.Sources {
				if part.ConfigMap != nil {
					addKeys(v.Name, fact.ConfigMap, part.ConfigMap.Name, part.ConfigMap.Items)
				} else if part.Secret != nil {
					addKeys(v.Name, fact.Secret, part.Secret.Name, part.Secret.Items)
				}
			}
		}
	}
	return sources
}

func addProbes(c *fact.Container, spec *corev1.Container) {
	c.Readiness = probe(spec.ReadinessProbe)
	c.Liveness = probe(spec.LivenessProbe)
	c.Startup = probe(spec.StartupProbe)
	if readiness := spec.ReadinessProbe; readiness != nil {
		c.ReadinessRound = seconds(readiness.PeriodSeconds*readiness.SuccessThreshold + readiness.TimeoutSeconds)
	}
	if liveness := spec.LivenessProbe; liveness != nil {
		c.LivenessDelay = seconds(liveness.InitialDelaySeconds)
		c.LivenessDue = c.LivenessDelay + seconds(liveness.PeriodSeconds)
		c.LivenessRound = seconds(liveness.PeriodSeconds) + seconds(liveness.TimeoutSeconds)
		c.LivenessTries = int(liveness.FailureThreshold)
		c.LivenessShared = sameCheck(spec, liveness, spec.ReadinessProbe) || sameCheck(spec, liveness, spec.StartupProbe)
	}
	note := func(name string, p *corev1.Probe) {
		if port := portOf(p); port != nil && resolve(spec, *port).Type == intstr.String {
			if c.UndeclaredPorts == nil {
				c.UndeclaredPorts = map[string]string{}
			}
			c.UndeclaredPorts[name] = port.StrVal
		}
	}
	note("readiness", spec.ReadinessProbe)
	note("liveness", spec.LivenessProbe)
	note("startup", spec.StartupProbe)
}

// sameCheck reports whether passing the other probe shows that the liveness probe passes too.
func sameCheck(spec *corev1.Container, liveness, other *corev1.Probe) bool {
	if other == nil {
		return false
	}
	resolved := func(p *corev1.Probe) *corev1.ProbeHandler {
		p = p.DeepCopy()
		if port := portOf(p); port != nil {
			*port = resolve(spec, *port)
		}
		return &p.ProbeHandler
	}
	mine, others := resolved(liveness), resolved(other)
	if mine.TCPSocket != nil && others.HTTPGet != nil {
		// A port that answers HTTP is open.
		return mine.TCPSocket.Port == others.HTTPGet.Port && mine.TCPSocket.Host == others.HTTPGet.Host
	}
	return equality.Semantic.DeepEqual(mine, others)
}

// portOf is the port of a probe that can give it by name, or nil.
func portOf(p *corev1.Probe) *intstr.IntOrString {
	switch {
	case p == nil:
		return nil
	case p.HTTPGet != nil:
		return &p.HTTPGet.Port
	case p.TCPSocket != nil:
		return &p.TCPSocket.Port
	}
	return nil
}

// resolve turns a port's name into its number as the kubelet does. A name that the container lacks stays as it is.
func resolve(spec *corev1.Container, port intstr.IntOrString) intstr.IntOrString {
	if port.Type == intstr.Int {
		return port
	}
	for _, declared := range spec.Ports {
		if declared.Name == port.StrVal {
			return intstr.FromInt32(declared.ContainerPort)
		}
	}
	return intstr.Parse(port.StrVal)
}

// probe describes a probe. It leaves out the command, the headers and the query, which could be confidential.
func probe(p *corev1.Probe) string {
	port := func(port intstr.IntOrString) string { return ":" + port.String() }
	switch {
	case p == nil:
		return ""
	case p.HTTPGet != nil:
		path, _, _ := strings.Cut(p.HTTPGet.Path, "?")
		return "GET " + port(p.HTTPGet.Port) + "/" + strings.TrimPrefix(path, "/")
	case p.TCPSocket != nil:
		return "TCP " + port(p.TCPSocket.Port)
	case p.GRPC != nil:
		return fmt.Sprintf("gRPC :%d", p.GRPC.Port)
	}
	return "exec"
}
