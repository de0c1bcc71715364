package harness

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"
)

// Kube is a real etcd and kube-apiserver on loopback, with RBAC and at first no controllers. It stops with
// the test, and needs etcd, kube-apiserver and kubectl on PATH.
type Kube struct {
	// URL is the API server's, and Kubeconfig the path of an administrator's file for it.
	URL, Kubeconfig string
	Etcd, APIServer *Process

	t            testing.TB
	dir, etcdURL string
}

// StartKube returns a control plane that is ready.
func StartKube(t testing.TB) *Kube {
	t.Helper()
	k := &Kube{t: t, dir: t.TempDir(), URL: "https://" + FreeAddress(t), etcdURL: "http://" + FreeAddress(t)}
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	Must(t, err)
	token, peer := rand.Text(), "http://"+FreeAddress(t)
	k.write("sa.key", string(key))
	k.write("tokens.csv", token+",admin,1,system:masters\n")
	k.Kubeconfig = k.KubeconfigWith(token)
	k.Etcd = Start(t, exec.Command("etcd", "--name=test", "--logger=zap", "--data-dir="+k.path("etcd"),
		"--listen-client-urls="+k.etcdURL, "--advertise-client-urls="+k.etcdURL,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=test="+peer))
	k.StartAPIServer()
	return k
}

// StartAPIServer runs a stopped API server again, on the same port, and waits until it is ready.
func (k *Kube) StartAPIServer() {
	k.t.Helper()
	k.APIServer = k.StartReplica(strings.TrimPrefix(k.URL, "https://"))
}

// StartReplica runs one more API server on the same etcd, and waits until it is ready.
func (k *Kube) StartReplica(address string, flags ...string) *Process {
	k.t.Helper()
	_, port, err := net.SplitHostPort(address)
	Must(k.t, err)
	server := Start(k.t, exec.Command("kube-apiserver", append(flags, "--etcd-servers="+k.etcdURL,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--external-hostname=127.0.0.1", "--secure-port="+port,
		"--endpoint-reconciler-type=none", // the reconciler refuses a loopback address
		"--cert-dir="+k.path("certs"), "--token-auth-file="+k.path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-issuer="+k.URL,
		"--service-account-key-file="+k.path("sa.key"), "--service-account-signing-key-file="+k.path("sa.key"),
		"--service-cluster-ip-range=203.0.113.0/24,2001:db8:5::/112",
		"--disable-admission-plugins=ServiceAccount", "--profiling=false")...))
	Eventually(k.t, func() error {
		if !server.Running() || !k.Etcd.Running() {
			k.t.Fatal("the control plane has exited")
		}
		_, err := k.kubectl("", "--server=https://"+address, "get", "--raw=/readyz")
		return err
	})
	return server
}

// StartControllers runs kube-controller-manager with the controllers of workloads, services and
// tokens. There is no scheduler and no kubelet.
func (k *Kube) StartControllers() {
	k.t.Helper()
	Start(k.t, exec.Command("kube-controller-manager", "--kubeconfig="+k.Kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--service-account-private-key-file="+k.path("sa.key"), "--root-ca-file="+k.path("certs/apiserver.crt"),
		"--controllers=deployment,replicaset,statefulset,daemonset,cronjob,job,endpointslice,serviceaccount-token"))
}

// StopAPIServer kills the API server, and leaves etcd running.
func (k *Kube) StopAPIServer() { k.APIServer.Kill() }

// StallEtcd freezes etcd until ResumeEtcd, as a hung disk would.
func (k *Kube) StallEtcd() { k.Etcd.Signal(syscall.SIGSTOP) }

// ResumeEtcd undoes StallEtcd.
func (k *Kube) ResumeEtcd() { k.Etcd.Signal(syscall.SIGCONT) }

// Config returns an administrator's settings for client-go.
func (k *Kube) Config() *rest.Config {
	k.t.Helper()
	cfg, err := clientcmd.BuildConfigFromFlags("", k.Kubeconfig)
	Must(k.t, err)
	return cfg
}

// Kubectl runs a command that must succeed, as the administrator, and returns its stdout.
func (k *Kube) Kubectl(args ...string) string {
	k.t.Helper()
	out, err := k.kubectl("", args...)
	Must(k.t, err)
	return out
}

// Apply applies manifests, and tries again while a kind in them is not yet served.
func (k *Kube) Apply(manifests string) {
	k.t.Helper()
	Eventually(k.t, func() error {
		_, err := k.kubectl(manifests, "apply", "--server-side", "--validate=false", "--filename=-")
		return err
	})
}

func (k *Kube) kubectl(stdin string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(k.t.Context(), "kubectl", append([]string{"--kubeconfig=" + k.Kubeconfig, "--cache-dir=" + k.path("cache")}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), nil
}

// ServiceAccountKubeconfig returns the path of a kubeconfig with a service account's rights and no others.
func (k *Kube) ServiceAccountKubeconfig(namespace, name string) string {
	k.t.Helper()
	return k.KubeconfigWith(strings.TrimSpace(k.Kubectl("create", "token", "--namespace="+namespace, name)))
}

// KubeconfigWith returns the path of a kubeconfig that presents a bearer token.
func (k *Kube) KubeconfigWith(token string) string {
	k.t.Helper()
	return k.write("kubeconfig-"+rand.Text(), fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
`, k.URL, k.path("certs/apiserver.crt"), token))
}

func (k *Kube) path(name string) string { return filepath.Join(k.dir, name) }

func (k *Kube) write(name, text string) string {
	k.t.Helper()
	Must(k.t, os.WriteFile(k.path(name), []byte(text), 0o600))
	return k.path(name)
}
