package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/hub"
	"github.com/fleetstream/fleetstream/internal/store/folder"
	"github.com/fleetstream/fleetstream/test/harness"
)

func TestBackupOfABusyHubRestores(t *testing.T) {
	t.Parallel()
	s := serve(t)
	report(t, s.client(), "before")
	load := harness.StartLoad(t, s.client(), 5, 200)
	harness.AwaitCondition(t, s.client(), "shop-200", events.ConditionFlapping, events.False)
	path := filepath.Join(t.TempDir(), "hub.backup")
	s.cli.OK("backup", path)
	fails(t, s.cli.Run("backup", path), 1, "--force")
	load.Stop()
	report(t, s.client(), "after")

	fails(t, s.cli.Run("restore", path, "--data", s.data, "--force"), 1, "in use")
	s.Stop()
	fails(t, s.cli.Run("restore", path, "--data", s.data), 1, "already holds data")
	fails(t, s.cli.Run("restore", path, "--data", s.data, "--force"), 0, "replaced-", "serve it with --shard main\n")
	s.start()
	awaitResync(t, s.client(), "restored from a backup")
	equal(t, "clusters", len(get[events.HealthEvent](t, s.cli, "clusters").Items), 201)
	fails(t, s.cli.Run("get", "clusters", "after"), 1, "not found")
	for _, e := range harness.Verify(t, s.client()) {
		equal(t, "first difference", e.DiffersAt, 0)
	}

	whole, err := os.ReadFile(path)
	harness.Must(t, err)
	flipped := append([]byte{}, whole...)
	flipped[len(whole)/2]++
	for _, damaged := range [][]byte{whole[:len(whole)/2], flipped, nil} {
		dir := filepath.Join(t.TempDir(), "data")
		fails(t, s.cli.Run("restore", writeFile(t, "damaged", string(damaged)), "--data", dir), 1, "damaged")
		if _, err := os.Stat(dir); err == nil {
			t.Error("a damaged backup left a folder")
		}
	}
}

func TestRestoreMovesAHubToItsOwnNATS(t *testing.T) {
	t.Parallel()
	h := harness.StartHub(t)
	report(t, h.Client(), "a")
	path, dir := filepath.Join(t.TempDir(), "hub.backup"), t.TempDir()
	h.CLI().OK("backup", path)

	url := harness.URLs(harness.StartNATS(t, 1))
	h.CLI().OK("restore", path, "--data", dir, "--nats", url)
	fails(t, h.CLI().Run("restore", path, "--data", t.TempDir(), "--nats", url), 1, "already holds data")
	moved := harness.StartHub(t, func(c *hub.Config) { c.Data, c.NATS = dir, client.Config{URL: url} })
	awaitResync(t, moved.Client(), "restored")
	equal(t, "clusters", names(get[events.HealthEvent](t, moved.CLI(), "clusters").Items), "a")
	fails(t, h.CLI().Run("restore", path, "--data", t.TempDir(), "--nats", url, "--force"), 1, "stop every hub first")
}

func TestABackupThatIsCutShortLeavesNoCopy(t *testing.T) {
	t.Parallel()
	h := harness.StartHub(t, func(c *hub.Config) { c.Security.Auth = true })
	nc := harness.Connect(t, client.Config{URL: h.NATSURL(), Creds: filepath.Join(h.Config.Data, "admin.creds")}).JetStream().Conn()
	staged, err := control.StageFiles.Ask(t.Context(), nc, "main", control.None{})
	harness.Must(t, err)
	contains(t, strings.Join(staged.Paths, " "), "history.db", "admin.creds", "auth/")
	left, err := filepath.Glob(filepath.Join(h.Config.Data, folder.StagingDir, "*"))
	harness.Must(t, err)
	equal(t, "copies", len(left), 0)
	data, err := control.ReadFile.Ask(t.Context(), nc, "main", control.FilePart{Stage: staged.Stage, Path: "history.db"})
	harness.Must(t, err)
	contains(t, string(data), "SQLite format")
}

func TestARestoreIsAnnouncedAfterAnError(t *testing.T) {
	t.Parallel()
	h := harness.StartHub(t)
	path, dir := filepath.Join(t.TempDir(), "hub.backup"), t.TempDir()
	h.CLI().OK("backup", path)
	settings := `authorization { users: [{user: admin, password: x}, {user: hub, password: x, permissions: {publish: {deny: "$JS.API.STREAM.UPDATE.>"}}}] }`
	server := harness.StartNATS(t, 1)[0]
	server.Reload(settings)
	as := func(user string) string { return "nats://" + user + ":x@" + server.Address }
	h.CLI().OK("restore", path, "--data", dir, "--nats", as("admin"))
	harness.StartHub(t, func(c *hub.Config) { c.Data, c.NATS = dir, client.Config{URL: as("hub")} })
	c := harness.Connect(t, client.Config{URL: as("admin")})
	awaitResync(t, c, "restored")
	server.Reload(strings.Replace(settings, "$JS.API.STREAM.UPDATE.>", "nothing", 1))
	harness.Eventually(t, func() error {
		if open(t, harness.Shard(c).Status()).Restored() {
			return errors.New("the mark is still there")
		}
		return nil
	})
}
