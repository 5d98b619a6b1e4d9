//go:build e2e

package lab

import (
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// OnNode runs a shell script inside the node, and returns its trimmed standard output.
// The node sees the host's files, except those under /run.
func (ns *Namespace) OnNode(script string) string {
	ns.t.Helper()
	return ns.NodeCommand("sh", "-ec", script).output()
}

// NodeCommand prepares a command that runs inside the node.
func (ns *Namespace) NodeCommand(args ...string) *Command {
	ns.t.Helper()
	return ns.clusterCommand(append([]string{"exec"}, args...)...)
}

// ListenForNode moves a server that has not started to a Unix socket, which the node can reach, and returns its path.
func (ns *Namespace) ListenForNode(server *httptest.Server) string {
	ns.t.Helper()
	ns.must(server.Listener.Close())
	socket := filepath.Join(suite.scratch, ns.Name+".sock") // Dir can be too long for a socket's path
	listener, err := net.Listen("unix", socket)
	ns.must(err)
	server.Listener = listener
	return socket
}

// RestartAPIServer kills the API server, which then comes back by itself. The test must be serial, and have
// called NeedDisposableCluster.
func (ns *Namespace) RestartAPIServer() {
	ns.t.Helper()
	ns.NeedDisposableCluster()
	// A server that starts again at once accepts connections while it loads, and a client may see no more than a pause.
	const secondsDown = "4"
	ns.clusterCommand("restart-api", secondsDown).output()
}

// NeedDisposableCluster skips the test on a cluster that was already running, which others may be using.
func (ns *Namespace) NeedDisposableCluster() {
	ns.t.Helper()
	if !suite.disposable {
		ns.t.Skip("disturbs the whole cluster, so it runs only on one that was started for the tests")
	}
}

// Audited is the same namespace and folder, used by an administrator whose requests the API server logs. The
// function returns the log's lines (JSON) that mention the namespace.
func (ns *Namespace) Audited() (*Namespace, func() []string) {
	ns.t.Helper()
	if suite.auditLog == "" {
		ns.t.Skipf("needs the audit log, and %s names another cluster", kubeconfigVariable)
	}
	config, err := clientcmd.LoadFromFile(suite.kubeconfig)
	ns.must(err)
	audited := ns.Reconfigured(func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = *config.AuthInfos["audited"]
	})
	return audited, func() (requests []string) {
		log, err := os.ReadFile(suite.auditLog)
		ns.must(err)
		for line := range strings.Lines(string(log)) {
			if strings.Contains(line, ns.Name) {
				requests = append(requests, line)
			}
		}
		return requests
	}
}

func (ns *Namespace) clusterCommand(args ...string) *Command {
	ns.t.Helper()
	ns.needTestCluster()
	return ns.Command(Path("test/cluster"), args...).Env("ROLLOUT_WATCH_CLUSTER_STATE=" + suite.state)
}

func (ns *Namespace) needTestCluster() {
	ns.t.Helper()
	if suite.tier == ControlPlane {
		ns.t.Fatal("there is no node here; the test belongs in test/e2e")
	}
	if suite.state == "" {
		ns.t.Skipf("needs test/cluster, and %s names another", kubeconfigVariable)
	}
}
