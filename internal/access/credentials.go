package access

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/access/roster"
	"github.com/fleetstream/fleetstream/internal/control"
)

// credentials lists the keys of one role, or with "" of all, in order.
func (c *Control) credentials(_ context.Context, role auth.Role) ([]control.Credential, error) {
	list := []control.Credential{}
	if role == "" {
		list = append(list, control.Credential{Identity: c.admin, State: control.Active, LastUsed: c.roster.Usage(c.admin.Key).At})
	}
	now, trust := time.Now(), auth.Digest(c.authorities())
	for _, m := range c.roster.Members() {
		if role == "" || m.Role == role {
			list = append(list, c.describe(m, now, trust)...)
		}
	}
	slices.SortFunc(list, func(a, b control.Credential) int {
		if a.Role != b.Role || a.Name != b.Name { // as Order, which is too slow to sort a fleet by
			return slices.Compare([]string{string(a.Role), a.Name}, []string{string(b.Role), b.Name})
		}
		return strings.Compare(a.Key, b.Key)
	})
	return list, nil
}

// describe returns a row for each key that a member has, had last, or is asked to take.
func (c *Control) describe(m roster.Member, now time.Time, trust string) (rows []control.Credential) {
	row := func(key string, state control.Standing, since, until time.Time) *control.Credential {
		id := m.Identity
		id.Key = key
		rows = append(rows, control.Credential{
			Identity: id, State: state, Since: since, Until: until, LastUsed: c.roster.Usage(key).At,
			Uses: m.Grant.Uses, Used: m.Grant.Used, Labels: m.Grant.Labels,
		})
		return &rows[len(rows)-1]
	}
	if !m.Active() {
		row(m.Key, control.Revoked, m.Enrolled, m.Revoked)
	}
	for _, k := range m.Keys(now) {
		state, until := standing(m, k, now)
		works := state == control.Active || state == control.Ending
		row(k.Key, state, k.Since, until).OldCA = works && k.Trust != trust && c.roster.Usage(k.Key).Trust != trust
	}
	for _, claim := range c.claims(m) {
		state := control.Waiting
		if claim.Denied {
			state = control.Denied
		}
		row(claim.Key, state, claim.Since, time.Time{}).Token = claim.Token
	}
	return rows
}

func standing(m roster.Member, k roster.Key, now time.Time) (_ control.Standing, until time.Time) {
	switch {
	case !k.Until.IsZero():
		return control.Ending, k.Until
	case m.Role != auth.Joiner || m.Grant.Spent(now) == nil:
		return control.Active, m.Grant.Expires
	case m.Grant.Used >= m.Grant.Uses:
		return control.UsedUp, m.Grant.Expires
	}
	return control.Expired, m.Grant.Expires
}
