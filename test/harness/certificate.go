package harness

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"github.com/fleetstream/fleetstream/internal/access/auth"
)

// Certificate returns the files of a certificate for 127.0.0.1 or these names, of its key, and of the authority
// that signed it, which holds the authority's key too. With them a hub has TLS on loopback.
func Certificate(t testing.TB, names ...string) (cert, key, ca string) {
	t.Helper()
	dir := t.TempDir()
	keys, err := auth.OpenKeys(dir)
	Must(t, err)
	if names == nil {
		names = []string{"127.0.0.1"}
	}
	config, err := keys.CA.ServerTLS(names)
	Must(t, err)
	pair, err := config.GetCertificate(nil)
	Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	Must(t, err)
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(dir, name)
		Must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return write("tls.crt", "CERTIFICATE", pair.Certificate[0]), write("tls.key", "PRIVATE KEY", private), filepath.Join(dir, auth.KeysDir, "ca.key")
}
