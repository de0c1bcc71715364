// Package session lets people and programs into the page and the API: by token, by cookie or by credentials.
package session

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/internal/access/auth"
)

const (
	signInPath    = "/signin"
	sessionCookie = "fleetstream_session"
	sessionLife   = 30 * 24 * time.Hour
)

// Guard checks each request to a hub's web server.
type Guard struct {
	// Listen is the server's address, and Names are the hosts that it answers to on loopback.
	Listen string
	Names  []string
	// Token is the shared secret. If it is empty, no credentials are asked for.
	Token string
	// Holder returns whose key this is, if it is good.
	Holder func(key string) (auth.Identity, bool)
}

// Host returns an address without its port.
func Host(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return strings.Trim(address, "[]")
}

// Loopback reports whether an address is on this machine alone.
func Loopback(address string) bool {
	host := Host(address)
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// Protect stands before every route.
func (g *Guard) Protect(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !g.servesHost(r.Host):
			refuse(w, http.StatusForbidden, "this hub listens on loopback, and answers to no other host name; add yours with --tls-name")
		case g.Token != "" && r.Method == http.MethodPost && r.URL.Path == signInPath:
			g.signIn(w, r)
		case g.Token == "" || public(r):
			routes.ServeHTTP(w, r)
		default:
			if err := g.authorize(r); err != nil {
				turnAway(w, r, err, url.Values{"next": {r.URL.RequestURI()}})
				return
			}
			routes.ServeHTTP(w, r)
		}
	})
}

// servesHost keeps a web page from reaching a hub on loopback by pointing its own name there.
func (g *Guard) servesHost(host string) bool {
	return !Loopback(g.Listen) || Loopback(host) ||
		slices.ContainsFunc(g.Names, func(name string) bool { return strings.EqualFold(name, Host(host)) })
}

// public judges the path as the mux routes it. The mux redirects one that holds "..".
func public(r *http.Request) bool {
	path := r.URL.EscapedPath()
	return path == "/healthz" || path == "/readyz" || path == signInPath || strings.HasPrefix(path, "/static/")
}

var errWrongToken = errors.New("that is not this hub's token, which is in " + auth.TokenFile + " in its data folder")

func (g *Guard) authorize(r *http.Request) error {
	if cookie, err := r.Cookie(sessionCookie); err == nil && g.validSession(cookie.Value) {
		return nil
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return g.checkToken(token)
	}
	if _, token, ok := r.BasicAuth(); ok {
		return g.checkToken(token)
	}
	key, err := auth.Prover(r, time.Now())
	if errors.Is(err, auth.ErrNoProof) {
		return errors.New("this hub needs 'Authorization: Bearer' with the token in " + auth.TokenFile + ", or a command's --creds")
	}
	if err != nil {
		return err
	}
	if id, ok := g.Holder(key); !ok || id.Role == auth.Site {
		return errors.New("these credentials are not the admin's or a reader's, or were revoked")
	}
	return nil
}

func (g *Guard) checkToken(token string) error {
	if !equalSecrets(strings.TrimSpace(token), g.Token) {
		return errWrongToken
	}
	return nil
}

func equalSecrets(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// turnAway sends a browser to the sign-in page, and tells anything else why.
func turnAway(w http.ResponseWriter, r *http.Request, why error, query url.Values) {
	if strings.Contains(r.Header.Get("Accept"), "text/html") {
		http.Redirect(w, r, signInPath+"?"+query.Encode(), http.StatusSeeOther)
		return
	}
	w.Header().Set("WWW-Authenticate", `Bearer realm="fleetstream"`)
	refuse(w, http.StatusUnauthorized, why.Error())
}

// refuse answers as the API does.
func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct {
		Status  int    `json:"status"`
		Message string `json:"error"`
	}{status, message}) // the caller has gone
}

// signIn takes the form fields token and next. A wrong token leads back to the page, with failed=1.
func (g *Guard) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
	next := localPath(r.FormValue("next"))
	if err := g.checkToken(r.PostFormValue("token")); err != nil {
		turnAway(w, r, err, url.Values{"next": {next}, "failed": {"1"}})
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: g.session(time.Now().Add(sessionLife).Unix()), Path: "/", MaxAge: int(sessionLife.Seconds()),
		// Lax lets a link in an alert open its page. HTTP changes nothing, so another site gains nothing by it.
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
	http.Redirect(w, r, next, http.StatusSeeOther)
}

// localPath returns target if no browser can read it as another site's address, and else "/".
func localPath(target string) string {
	if _, err := url.ParseRequestURI(target); err != nil || target[0] != '/' || strings.HasPrefix(target, "//") || strings.Contains(target, `\`) {
		return "/"
	}
	return target
}

// session returns a cookie that every hub with this token accepts until a Unix time.
func (g *Guard) session(until int64) string {
	stamp, mac := strconv.FormatInt(until, 10), hmac.New(sha256.New, []byte(g.Token))
	mac.Write([]byte("session " + stamp))
	return stamp + "." + hex.EncodeToString(mac.Sum(nil))
}

func (g *Guard) validSession(cookie string) bool {
	stamp, _, _ := strings.Cut(cookie, ".")
	until, err := strconv.ParseInt(stamp, 10, 64)
	return err == nil && time.Now().Unix() < until && equalSecrets(cookie, g.session(until))
}
