package auth

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

const (
	caKeyFile   = "ca.key"
	nextKeyFile = "ca.next.key"
	// CAFile holds the certificates in KeysDir to give to browsers and other tools.
	CAFile = "ca.pem"
)

// Authority is the certificate authority that a hub makes for itself, and the next one if there is one.
type Authority struct {
	dir string

	mu      sync.Mutex
	current *tls.Certificate
	// pem has the certificates of both.
	pem      []byte
	prepared bool
}

func openAuthority(dir string) (*Authority, error) {
	a := &Authority{dir: dir}
	return a, a.change(func() error { return a.create(caKeyFile) })
}

// PEM returns the certificates to trust: the present authority's, and the next one's.
func (a *Authority) PEM() []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.pem
}

// Prepared reports whether there is a next authority.
func (a *Authority) Prepared() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.prepared
}

func (a *Authority) signer() *tls.Certificate {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.current
}

// Prepare makes the next authority, which signs nothing yet.
func (a *Authority) Prepare() error { return a.change(func() error { return a.create(nextKeyFile) }) }

// Switch puts the next authority in place of the present one, whose key is gone for good.
func (a *Authority) Switch() error {
	return a.change(func() error { return os.Rename(filepath.Join(a.dir, nextKeyFile), filepath.Join(a.dir, caKeyFile)) })
}

// change changes the files, and reads them again.
func (a *Authority) change(files func() error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := files(); err != nil {
		return err
	}
	current, err := a.read(caKeyFile)
	if err != nil {
		return err
	}
	next, err := a.read(nextKeyFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	a.current, a.prepared, a.pem = current, next != nil, pemBlock("CERTIFICATE", current.Leaf.Raw)
	if a.prepared {
		a.pem = append(a.pem, pemBlock("CERTIFICATE", next.Leaf.Raw)...)
	}
	public := filepath.Join(a.dir, CAFile)
	if text, _ := os.ReadFile(public); slices.Equal(text, a.pem) { // what cannot be read is written again
		return nil
	}
	return WriteSecret(public, a.pem)
}

func (a *Authority) create(name string) error {
	_, err := readOrCreate(filepath.Join(a.dir, name), newAuthority)
	return err
}

func (a *Authority) read(name string) (*tls.Certificate, error) {
	path := filepath.Join(a.dir, name)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; restore it from a backup or from another hub", path)
	}
	return &pair, nil
}

func newAuthority() ([]byte, error) {
	pair, err := sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "fleetstream CA " + rand.Text()[:8]}, NotAfter: time.Now().Add(50 * year),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, nil)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	return append(pemBlock("PRIVATE KEY", key), pemBlock("CERTIFICATE", pair.Certificate[0])...), err
}
