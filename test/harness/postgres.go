//go:build unix

package harness

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// PostgresPassword is the password in the URLs of a Postgres.
const PostgresPassword = "s3cret-of-the-test"

// Postgres is a real PostgreSQL server on loopback. It stops with the test.
type Postgres struct {
	t            testing.TB
	dir, address string
	process      *Process
	databases    int
}

// StartPostgres makes and starts a new server, with initdb and postgres from PATH.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	dir, err := os.MkdirTemp("", "fleetstream-postgres-") // another user cannot enter t.TempDir
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	p := &Postgres{t: t, dir: dir, address: FreeAddress(t)}
	password := filepath.Join(dir, "password")
	Must(t, os.WriteFile(password, []byte(PostgresPassword), 0o644))
	if os.Geteuid() == 0 {
		Must(t, os.Chown(dir, nobody, nobody))
	}
	initdb := p.command("initdb", "-D", "data", "-U", "fleet", "--pwfile", password, "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	p.Start()
	return p
}

// nobody is the user that runs the server for a test that runs as root, which PostgreSQL refuses.
const nobody = 65534

func (p *Postgres) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = p.dir
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// Start runs a stopped server again, on the same port, and waits until it answers.
func (p *Postgres) Start() {
	p.t.Helper()
	host, port, _ := net.SplitHostPort(p.address)
	p.process = Start(p.t, p.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-c", "fsync=off"))
	p.t.Cleanup(p.Stop) // before the kill, which would orphan its children
	Eventually(p.t, func() error { return p.exec("SELECT 1") })
}

// Stop ends all connections, and shuts the server down.
func (p *Postgres) Stop() {
	p.process.Signal(syscall.SIGINT)
	p.process.Wait()
}

// NewDatabase returns the URL of a new, empty database.
func (p *Postgres) NewDatabase() string {
	p.t.Helper()
	p.databases++
	name := fmt.Sprint("fleet", p.databases)
	Must(p.t, p.exec("CREATE DATABASE "+name))
	return p.url(name)
}

// NewPooledDatabase is NewDatabase behind a pgbouncer from PATH, which gives each transaction the next session.
func (p *Postgres) NewPooledDatabase() string {
	p.t.Helper()
	direct, address := p.NewDatabase(), FreeAddress(p.t)
	_, port, _ := net.SplitHostPort(p.address)
	_, listen, _ := net.SplitHostPort(address)
	config := fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\n"+
		"auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\nserver_round_robin = 1\n", port, listen)
	Must(p.t, os.WriteFile(filepath.Join(p.dir, "pgbouncer.ini"), []byte(config), 0o644))
	Must(p.t, os.WriteFile(filepath.Join(p.dir, "users"), fmt.Appendf(nil, "%q %q\n", "fleet", PostgresPassword), 0o644))
	Start(p.t, p.command("pgbouncer", "pgbouncer.ini")).Stderr.Await(p.t, "process up")
	return strings.Replace(direct, p.address, address, 1)
}

func (p *Postgres) url(database string) string {
	return fmt.Sprintf("postgres://fleet:%s@%s/%s?sslmode=disable", PostgresPassword, p.address, database)
}

func (p *Postgres) exec(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), Deadline)
	defer cancel()
	conn, err := pgx.Connect(ctx, p.url("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
