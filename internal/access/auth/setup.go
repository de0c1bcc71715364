package auth

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

// system is the role of a NATS cluster's own system account.
const system Role = "system"

// Account is a NATS account as a server's resolver holds it.
type Account struct {
	Name, Key, JWT string
}

// Accounts returns the hub's, the sites' and the readers' accounts, signed by an operator.
func (k *Keys) Accounts(operator nkeys.KeyPair) ([]Account, error) {
	hub := k.accountClaims(Admin, "FLEET")
	hub.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: jwt.NoLimit, DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	sites, readers := k.accountClaims(Site, "FLEET_SITES"), k.accountClaims(Reader, "FLEET_READERS")
	if err := k.share(hub, sites, Services(Site)); err != nil {
		return nil, err
	}
	if err := k.share(hub, readers, Services(Reader)); err != nil {
		return nil, err
	}
	return signAccounts(operator, hub, sites, readers)
}

func (k *Keys) accountClaims(role Role, name string) *jwt.AccountClaims {
	claims := jwt.NewAccountClaims(k.account(role).public)
	claims.Name = name
	return claims
}

// share exports services from the hub's account to one other, and to no third.
func (k *Keys) share(hub, guest *jwt.AccountClaims, services []Service) error {
	for _, s := range services {
		target := jwt.Subject(s.Target())
		grant := jwt.NewActivationClaims(guest.Subject)
		grant.ImportSubject, grant.ImportType = target, jwt.Service
		token, err := grant.Encode(k.account(Admin))
		if err != nil {
			return err
		}
		out := &jwt.Export{Subject: target, Type: jwt.Service, TokenReq: true, ResponseType: jwt.ResponseTypeStream}
		in := &jwt.Import{Subject: target, Type: jwt.Service, Account: hub.Subject, Token: token}
		if s.Prefix != "" {
			// Share makes the server name the sender's key, by which the hub turns away revoked ones.
			out.ResponseType, in.LocalSubject, in.Share = jwt.ResponseTypeSingleton, jwt.RenamingSubject(s.Subject), true
		}
		hub.Exports.Add(out)
		guest.Imports.Add(in)
	}
	return nil
}

func signAccounts(operator nkeys.KeyPair, all ...*jwt.AccountClaims) ([]Account, error) {
	var accounts []Account
	for _, claims := range all {
		token, err := claims.Encode(operator)
		if err != nil {
			return nil, fmt.Errorf("sign account %s: %w", claims.Name, err)
		}
		accounts = append(accounts, Account{claims.Name, claims.Subject, token})
	}
	return accounts, nil
}

// ServerConfig returns what a NATS server with no operator yet needs in its configuration. It
// holds no secret. The credentials of the system account go into KeysDir.
func (k *Keys) ServerConfig() (string, error) {
	operator := k.operator()
	claims := jwt.NewOperatorClaims(operator.public)
	claims.Name, claims.SystemAccount = "fleetstream", k.account(system).public
	token, err := claims.Encode(operator)
	if err != nil {
		return "", err
	}
	accounts, err := k.Accounts(operator)
	if err != nil {
		return "", err
	}
	sys, err := signAccounts(operator, k.accountClaims(system, "SYS"))
	if err != nil {
		return "", err
	}
	config := fmt.Sprintf(`operator: %q
system_account: %q
# Sites on slow links, all coming back at once, need longer than the default.
# Give your tls block "timeout: 30" as well: its default is 2 seconds.
authorization { timeout: 30 }
resolver: MEMORY
%s`, token, claims.SystemAccount, Preload(append(sys, accounts...)))
	return config, k.saveOwn(filepath.Join(k.data, KeysDir, "system.creds"), system, false, nil)
}

// Preload returns accounts as a block of a NATS server's configuration.
func Preload(accounts []Account) string {
	var b strings.Builder
	b.WriteString("resolver_preload {\n")
	for _, a := range accounts {
		fmt.Fprintf(&b, "  # %s\n  %s: %q\n", a.Name, a.Key, a.JWT)
	}
	return b.String() + "}\n"
}

// ReadOperator reads the seed of an operator's signing key.
func ReadOperator(path string) (nkeys.KeyPair, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("read the operator's key: %w", err)
	}
	pair, err := nkeys.ParseDecoratedNKey(text)
	if err != nil || nkeys.CompatibleKeyPair(pair, nkeys.PrefixByteOperator) != nil {
		return nil, fmt.Errorf("%s does not hold an operator's seed, which starts with SO", path)
	}
	return pair, nil
}
