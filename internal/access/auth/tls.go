package auth

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	caKeyFile = "ca.key"
	// CAFile is the certificate in KeysDir to give to browsers and other tools.
	CAFile = "ca.pem"

	year = 365 * 24 * time.Hour
)

// Authority is the certificate authority that a hub makes for itself.
type Authority struct {
	pair tls.Certificate
	// PEM is its certificate.
	PEM []byte
}

func openAuthority(dir string) (*Authority, error) {
	path := filepath.Join(dir, caKeyFile)
	text, err := readOrCreate(path, newAuthority)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; restore it from a backup or from another hub", path)
	}
	ca := &Authority{pair, pemBlock("CERTIFICATE", pair.Leaf.Raw)}
	if public := filepath.Join(dir, CAFile); !holds(public, ca.PEM) {
		err = writeSecret(public, ca.PEM)
	}
	return ca, err
}

func holds(path string, want []byte) bool {
	text, _ := os.ReadFile(path) // what cannot be read is written again
	return slices.Equal(text, want)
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

func pemBlock(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// sign gives a certificate a new key. With no issuer, it signs itself.
func sign(template *x509.Certificate, issuer *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Unix(0, 0) // a site whose clock has lost its battery starts there
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// ServerTLS serves a certificate for host names and IP addresses, and renews it daily.
func (a *Authority) ServerTLS(names []string) (*tls.Config, error) {
	return renewing(24*time.Hour, func() (tls.Certificate, error) {
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: "fleetstream hub"}, NotAfter: time.Now().Add(10 * year), // a site's clock may be far ahead too
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		}
		for _, name := range names {
			if ip := net.ParseIP(name); ip != nil {
				template.IPAddresses = append(template.IPAddresses, ip)
			} else {
				template.DNSNames = append(template.DNSNames, name)
			}
		}
		return sign(template, &a.pair)
	})
}

// FileTLS serves the user's own certificate, and picks up its successor within a minute.
func FileTLS(certFile, keyFile string) (*tls.Config, error) {
	return renewing(time.Minute, func() (tls.Certificate, error) { return tls.LoadX509KeyPair(certFile, keyFile) })
}

func renewing(every time.Duration, load func() (tls.Certificate, error)) (*tls.Config, error) {
	first, err := load()
	if err != nil {
		return nil, fmt.Errorf("load the TLS certificate: %w", err)
	}
	var mu sync.Mutex
	current, loaded := &first, time.Now()
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(loaded) >= every {
			loaded = time.Now()
			if next, err := load(); err == nil { // files caught half replaced are read again later
				current = &next
			}
		}
		return current, nil
	}}, nil
}

// OwnNames returns the names by which this machine is likely to be dialled.
func OwnNames() []string {
	names := []string{"localhost", "127.0.0.1", "::1"}
	if host, err := os.Hostname(); err == nil && !strings.ContainsFunc(host, func(r rune) bool { return r > '~' }) {
		names = append(names, host)
	}
	addresses, _ := net.InterfaceAddrs() // without them, the flag still names any
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			names = append(names, network.IP.String())
		}
	}
	return names
}

// WithLocal serves own, except to a client that dials this machine by a loopback name which own does
// not have. That one gets local, so that the commands work beside the hub.
func WithLocal(own, local *tls.Config) *tls.Config {
	both := own.Clone()
	both.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := own.GetCertificate(hello)
		dialled, _, _ := net.SplitHostPort(hello.Conn.LocalAddr().String())
		host := cmp.Or(hello.ServerName, dialled)
		if err == nil && (host == "localhost" || net.ParseIP(host).IsLoopback()) && certificate.Leaf.VerifyHostname(host) != nil {
			return local.GetCertificate(hello)
		}
		return certificate, err
	}
	return both
}
