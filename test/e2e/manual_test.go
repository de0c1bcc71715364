package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/test/harness"
)

// notRunHere lists the beginnings of the commands that need more than a hub. docs/install.md says how far others test them.
var notRunHere = []string{
	"cd ", "export ", "source ", "make ", "go ", "tar ", "sudo ", "echo 'OPTIONS", // a shell's and a builder's own
	"kubectl ", "token=", "(umask", "helm ", "docker ", "nats ", "curl ", "npm ", "node ",
}

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	// onlyFlags matches the commands that serve until they are stopped, or need a NATS cluster: their flags are checked.
	onlyFlags = regexp.MustCompile(`^(\S+=\S+ )?(fleetstream serve|fleetstream-agent|fleetstream restore .*--nats)`)
	remark    = regexp.MustCompile(`(^|\s+)(# .*|&)$`)
)

func commandsOf(t *testing.T, page string) (commands []string) {
	text, err := os.ReadFile(page)
	harness.Must(t, err)
	for _, block := range shellBlock.FindAllStringSubmatch(string(text), -1) {
		for line := range strings.SplitSeq(strings.ReplaceAll(block[1], "\\\n", ""), "\n") {
			if line = remark.ReplaceAllString(line, ""); line != "" {
				commands = append(commands, line)
			}
		}
	}
	return commands
}

func TestShellCommandsOfTheManual(t *testing.T) {
	t.Parallel()
	demo, guarded := newServed(t), serve(t, "--auth")
	demo.cli.Start("demo", "--listen", demo.listen, "--http", demo.http).Stdout.Await(t, "Ready=")
	demo.cli.Input(`{"type":"check","cluster":"shop-12","name":"Disk","status":"False"}`).OK("publish", "-f", "-")
	harness.AwaitCondition(t, harness.Connect(t, client.Config{URL: "nats://" + demo.listen}), "shop-12", "Disk", "False")
	guarded.admin()
	path := "PATH=" + filepath.Dir(harness.Binary(t, "fleetstream-agent")) + ":" + os.Getenv("PATH")
	pages, err := filepath.Glob(filepath.Join(harness.Root(), "docs", "*.md"))
	harness.Must(t, err)
	for _, page := range append(pages, filepath.Join(harness.Root(), "README.md")) {
		dir, env := t.TempDir(), demo.cli.Env
		if filepath.Base(page) == "security.md" {
			env = guarded.cli.Env
		}
		for _, command := range commandsOf(t, page) {
			if slices.ContainsFunc(notRunHere, func(start string) bool { return strings.HasPrefix(command, start) }) {
				continue
			}
			if onlyFlags.MatchString(command) {
				command += " --help"
			}
			run := exec.CommandContext(t.Context(), "bash", "-o", "pipefail", "-c", command)
			run.Dir, run.Env = dir, slices.Concat(os.Environ(), env, []string{path})
			if out, err := run.CombinedOutput(); err != nil {
				t.Errorf("%s: %s: %v\n%.2000s", filepath.Base(page), command, err, out)
			}
		}
	}
}
