package auth

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A proof lets credentials stand in for the API token: the header holds a public key, a time, and
// a signature of that time and the request. It gives away no secret, and is good for nothing else.
const (
	proofScheme = "NKey "
	proofLife   = 5 * time.Minute
)

// Prove signs an HTTP request.
func (c Credentials) Prove(r *http.Request, now time.Time) error {
	stamp := strconv.FormatInt(now.Unix(), 10)
	signature, err := c.Pair.Sign(provenText(r, stamp))
	if err != nil {
		return fmt.Errorf("sign the request: %w", err)
	}
	r.Header.Set("Authorization", proofScheme+Claimed(c.JWT).Key+"."+stamp+"."+base64.RawURLEncoding.EncodeToString(signature))
	return nil
}

// ErrNoProof means that a request was not signed.
var ErrNoProof = errors.New("the request holds no proof of credentials")

// Prover returns the public key that signed an HTTP request.
func Prover(r *http.Request, now time.Time) (string, error) {
	proof, ok := strings.CutPrefix(r.Header.Get("Authorization"), proofScheme)
	parts := strings.Split(proof, ".")
	if !ok || len(parts) != 3 {
		return "", ErrNoProof
	}
	key, stamp, signature := parts[0], parts[1], parts[2]
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > proofLife {
		return "", fmt.Errorf("your clock and the hub's differ by more than %s", proofLife)
	}
	if Verify(key, provenText(r, stamp), signature) != nil {
		return "", errors.New("the signature does not fit the request; a proxy must leave its path and query as they are")
	}
	return key, nil
}

func provenText(r *http.Request, stamp string) []byte {
	return []byte("fleetstream HTTP\n" + stamp + "\n" + r.Method + " " + r.URL.RequestURI())
}
