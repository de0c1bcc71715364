package access

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/control"
)

// enrolTimeout is shorter than a command waits, so that nothing changes after it has given up.
const enrolTimeout = 45 * time.Second

var errNoAuth = errors.New("this hub checks no credentials; start it with --auth")

// Enroller gives out and takes back credentials for one shard.
type Enroller struct {
	*Control
	Shard string
	// Apply appends entries to the shard's log, and waits for their events.
	Apply func(context.Context, ...events.Entry) error
}

// Enroll replaces credentials last of all, so that a failure leaves the old ones working.
func (e Enroller) Enroll(ctx context.Context, request control.EnrollRequest) (control.Enrolment, error) {
	if e.keys == nil {
		return control.Enrolment{}, errNoAuth
	}
	ctx, cancel := context.WithTimeout(ctx, enrolTimeout)
	defer cancel()
	ids, reply, err := e.issue(request)
	if err == nil {
		reply.Replaced, err = e.roster.Check(ctx, ids)
	}
	if err == nil && request.Role == auth.Site {
		err = e.register(ctx, request.Applicants)
	}
	if err == nil {
		err = e.roster.Enroll(ctx, ids)
	}
	if err != nil {
		return control.Enrolment{}, err
	}
	for _, id := range ids {
		e.cfg.Log.Info().Str("shard", e.Shard).Str("role", string(id.Role)).Str("name", id.Name).Msg("enrolled")
	}
	return reply, nil
}

func (e Enroller) issue(request control.EnrollRequest) ([]auth.Identity, control.Enrolment, error) {
	reply := control.Enrolment{CA: e.ca}
	if n := len(request.Applicants); n == 0 || n > control.MaxApplicants || request.Role != auth.Site && request.Role != auth.Reader {
		return nil, reply, fmt.Errorf("enroll takes from 1 to %d sites or readers", control.MaxApplicants)
	}
	needsTLS := e.natsTLS != nil || e.cfg.External && e.hub.JS.Conn().TLSRequired()
	var ids []auth.Identity
	for _, applicant := range request.Applicants {
		if err := events.ValidateClusterName(applicant.Name); err != nil {
			return nil, reply, err
		}
		id := auth.Identity{Role: request.Role, Name: applicant.Name, Key: applicant.Key}
		if id.Role == auth.Site {
			id.Shard = e.Shard
		}
		token, err := e.keys.Issue(id, needsTLS)
		if err != nil {
			return nil, reply, err
		}
		ids, reply.JWTs = append(ids, id), append(reply.JWTs, token)
	}
	return ids, reply, nil
}

// register creates the clusters that are new, and relabels those that are given labels.
func (e Enroller) register(ctx context.Context, applicants []control.Applicant) error {
	var entries []events.Entry
	for _, a := range applicants {
		entries = append(entries, events.Entry{Payload: &events.Label{Cluster: a.Name, Set: a.Labels, Replace: len(a.Labels) > 0}})
	}
	if err := e.Apply(ctx, entries...); err != nil {
		return fmt.Errorf("register: %w", err)
	}
	return nil
}

// Revoke reports whether there was such a site or reader.
func (e Enroller) Revoke(ctx context.Context, request control.RevokeRequest) (bool, error) {
	switch {
	case e.keys == nil && request.Forget:
		return false, nil
	case e.keys == nil:
		return false, errNoAuth
	}
	ctx, cancel := context.WithTimeout(ctx, enrolTimeout)
	defer cancel()
	id, err := e.roster.Revoke(ctx, auth.Identity{Role: request.Role, Name: request.Name, Shard: e.Shard}, request.Forget)
	if err != nil || id.Key == "" {
		return false, err
	}
	e.cfg.Log.Info().Str("shard", e.Shard).Str("role", string(id.Role)).Str("name", id.Name).Msg("revoked")
	return true, nil
}
