//go:build real && linux

package fault

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/test/harness"
)

// Each run has namespaces of its own, with no way out: a bridge, on which the test itself is the
// observer, and a host for each server, hub and site. The observer's HTTP requests are never dropped,
// so that it hears what a hub says while that is cut off.
const (
	subnet   = "198.18.0."
	observer = subnet + "1"
)

// sandboxed makes a command the first process of new namespaces, so that all it starts or mounts ends with it.
func sandboxed(cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	return cmd
}

func run(t *testing.T, cmd *exec.Cmd, input string) {
	t.Helper()
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s\n%s", cmd, err, input, out)
	}
}

func ip(t *testing.T, format string, args ...any) {
	t.Helper()
	run(t, exec.Command("ip", "-batch", "-"), fmt.Sprintf(format, args...)+"\n")
}

func makeBridge(t *testing.T) {
	if os.Getpid() != 1 {
		t.Fatal("a run must have namespaces of its own")
	}
	harness.Must(t, syscall.Mount("proc", "/proc", "proc", 0, ""))
	harness.Must(t, syscall.Mount("tmpfs", "/run", "tmpfs", 0, "")) // where ip keeps its names
	ip(t, "link set lo up\nlink add lan address 02:00:00:00:00:01 type bridge\naddr add %s/24 dev lan\nlink set lan up", observer)
}

// host is a machine with one program, and a disk of its own.
type host struct {
	*harness.Process
	t             *testing.T
	name, address string
	disk          harness.Disk
}

func (r *rig) newHost(name string, diskMiB int) *host {
	r.hosts++
	h := &host{t: r.t, name: name, address: fmt.Sprint(subnet, 1+r.hosts), disk: harness.NewDisk(r.t, diskMiB)}
	ip(r.t, "netns add %[1]s\nlink add %[1]s type veth peer name eth0 netns %[1]s\nlink set %[1]s master lan up", name)
	run(r.t, h.command("ip", "-batch", "-"), fmt.Sprintf("link set lo up\naddr add %s/24 dev eth0\nlink set eth0 up\n", h.address))
	return h
}

func (h *host) command(name string, args ...string) *exec.Cmd {
	return exec.Command("ip", append([]string{"netns", "exec", h.name, name}, args...)...)
}

// drop loses these percentages of the packets that the host receives and sends. It does so on the way,
// so that the sender gets no error.
func (h *host) drop(in, out int) (mend func()) {
	rule := func(match string, percent int) string {
		if percent == 0 {
			return ""
		}
		return fmt.Sprintf("%s numgen random mod 100 <= %d drop\n", match, percent-1)
	}
	to, from := fmt.Sprintf("ip daddr %s", h.address), fmt.Sprintf("ip saddr %s", h.address)
	return h.filter(map[string]string{
		"forward": rule(to, in) + rule(from, out),
		"output":  rule(to+" tcp dport 4222", in),
		"input":   rule(from+" tcp sport 4222", out),
	})
}

// split cuts a server off from the others, while its clients still reach it.
func (h *host) split() (mend func()) {
	rules := ""
	for _, end := range []string{"saddr", "daddr"} {
		rules += fmt.Sprintf("ip %[1]s %[2]s tcp dport 6222 drop\nip %[1]s %[2]s tcp sport 6222 drop\n", end, h.address)
	}
	return h.filter(map[string]string{"forward": rules})
}

// filter sets rules on the bridge, by hook.
func (h *host) filter(rules map[string]string) (mend func()) {
	chains := ""
	for hook, text := range rules {
		chains += fmt.Sprintf("chain on_%[1]s {\ntype filter hook %[1]s priority 0\n%[2]s}\n", hook, text)
	}
	nft := func(text string) { run(h.t, exec.Command("nft", "-f", "-"), text) }
	nft(fmt.Sprintf("table bridge %s {\n%s}\n", h.name, chains))
	return func() { nft("delete table bridge " + h.name + "\n") }
}

// delay holds each packet for 100 ms, give or take 30, in both directions. Not every kernel has netem,
// so the host's link is led through wirefilter.
func (h *host) delay() (mend func()) {
	ip(h.t, "tuntap add near mode tap\ntuntap add far mode tap\nlink add detour type bridge\nlink set detour up\n"+
		"link set near master detour up\nlink set far master lan up")
	socket := h.t.TempDir() + "/vde"
	start := func(name string, args ...string) *harness.Process {
		cmd := exec.Command(name, args...)
		_, err := cmd.StdinPipe() // both end with their input
		harness.Must(h.t, err)
		return harness.Start(h.t, cmd)
	}
	hub := start("vde_switch", "--hub", "--tap", "near", "--sock", socket)
	harness.Eventually(h.t, func() error {
		_, err := os.Stat(socket + "/ctl")
		return err
	})
	wire := start("wirefilter", "-v", socket+":tap://far", "-d", "100+30")
	ip(h.t, "link set %s master detour", h.name)
	harness.Eventually(h.t, func() error {
		began := time.Now()
		_, err := net.DialTimeout("tcp", h.address+":9", time.Second) // nothing listens there
		if took := time.Since(began); !errors.Is(err, syscall.ECONNREFUSED) || took < 140*time.Millisecond {
			return fmt.Errorf("the link is not slow but working: %w after %s", err, took)
		}
		return nil
	})
	return func() {
		if !wire.Running() || !hub.Running() {
			h.t.Errorf("the delay broke down: %s%s", &wire.Stderr, &hub.Stderr)
		}
		ip(h.t, "link set %s master lan", h.name)
		wire.Kill()
		hub.Kill()
		ip(h.t, "link del detour\nlink del near\nlink del far")
	}
}

// reset ends the host's connections to NATS, as a load balancer that restarts does.
func (h *host) reset() (mend func()) {
	run(h.t, h.command("nft", "-f", "-"), "table ip faults {\nchain out {\ntype filter hook output priority 0\ntcp dport 4222 reject with tcp reset\n}\n}\n")
	return func() { run(h.t, h.command("nft", "delete table ip faults"), "") }
}
