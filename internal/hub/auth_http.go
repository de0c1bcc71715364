package hub

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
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
	"github.com/fleetstream/fleetstream/internal/api"
)

const (
	signInPath    = "/signin"
	sessionCookie = "fleetstream_session"
	sessionLife   = 30 * 24 * time.Hour
)

func (s *security) httpScheme() string {
	if s.httpTLS != nil {
		return "https"
	}
	return "http"
}

func (s *security) httpListener(l net.Listener) net.Listener {
	if s.httpTLS != nil {
		return tls.NewListener(l, s.httpTLS)
	}
	return l
}

// protect stands before every route.
func (s *security) protect(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !s.servesHost(r.Host):
			refuse(w, http.StatusForbidden, "this hub listens on loopback, and answers to no other host name; add yours with --tls-name")
		case s.keys != nil && r.Method == http.MethodPost && r.URL.Path == signInPath:
			s.signIn(w, r)
		case s.keys == nil || public(r):
			routes.ServeHTTP(w, r)
		default:
			if err := s.authorize(r); err != nil {
				turnAway(w, r, err, url.Values{"next": {r.URL.RequestURI()}})
				return
			}
			routes.ServeHTTP(w, r)
		}
	})
}

// servesHost keeps a web page from reaching a hub on loopback by pointing its own name there.
func (s *security) servesHost(host string) bool {
	return !loopback(s.cfg.HTTP) || loopback(host) ||
		slices.ContainsFunc(s.cfg.Security.Names, func(name string) bool { return strings.EqualFold(name, hostOf(host)) })
}

// public judges the path as the mux routes it. The mux redirects one that holds "..".
func public(r *http.Request) bool {
	path := r.URL.EscapedPath()
	return path == "/healthz" || path == "/readyz" || path == signInPath || strings.HasPrefix(path, "/static/")
}

var errWrongToken = errors.New("that is not this hub's token, which is in " + auth.TokenFile + " in its data folder")

func (s *security) authorize(r *http.Request) error {
	if cookie, err := r.Cookie(sessionCookie); err == nil && s.validSession(cookie.Value) {
		return nil
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return s.checkToken(token)
	}
	if _, token, ok := r.BasicAuth(); ok {
		return s.checkToken(token)
	}
	key, err := auth.Prover(r, time.Now())
	if errors.Is(err, auth.ErrNoProof) {
		return errors.New("this hub needs 'Authorization: Bearer' with the token in " + auth.TokenFile + ", or a command's --creds")
	}
	if err != nil {
		return err
	}
	if id, ok := s.holder(key); !ok || id.Role == auth.Site {
		return errors.New("these credentials are not the admin's or a reader's, or were revoked")
	}
	return nil
}

func (s *security) checkToken(token string) error {
	if !equalSecrets(strings.TrimSpace(token), s.token) {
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
	_ = json.NewEncoder(w).Encode(api.Error{Status: status, Message: message}) // the caller has gone
}

// signIn takes the form fields token and next. A wrong token leads back to the page, with failed=1.
func (s *security) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
	next := localPath(r.FormValue("next"))
	if err := s.checkToken(r.PostFormValue("token")); err != nil {
		turnAway(w, r, err, url.Values{"next": {next}, "failed": {"1"}})
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: s.session(time.Now().Add(sessionLife).Unix()), Path: "/", MaxAge: int(sessionLife.Seconds()),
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
func (s *security) session(until int64) string {
	stamp, mac := strconv.FormatInt(until, 10), hmac.New(sha256.New, []byte(s.token))
	mac.Write([]byte("session " + stamp))
	return stamp + "." + hex.EncodeToString(mac.Sum(nil))
}

func (s *security) validSession(cookie string) bool {
	stamp, _, _ := strings.Cut(cookie, ".")
	until, err := strconv.ParseInt(stamp, 10, 64)
	return err == nil && time.Now().Unix() < until && equalSecrets(cookie, s.session(until))
}
