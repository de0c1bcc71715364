package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/processors"
)

// enrolTimeout is shorter than a command waits, so that nothing changes after it has given up.
const enrolTimeout = 45 * time.Second

var errNoAuth = errors.New("this hub checks no credentials; start it with --auth")

// enroll replaces credentials last of all, so that a failure leaves the old ones working.
func (s *shard) enroll(ctx context.Context, request control.EnrollRequest) (control.Enrolment, error) {
	security := s.hub.security
	if security.keys == nil {
		return control.Enrolment{}, errNoAuth
	}
	ctx, cancel := context.WithTimeout(ctx, enrolTimeout)
	defer cancel()
	ids, reply, err := s.issue(request)
	if err == nil {
		reply.Replaced, err = security.roster.Check(ctx, ids)
	}
	if err == nil && request.Role == auth.Site {
		err = s.register(ctx, request.Applicants)
	}
	if err == nil {
		err = security.roster.Enroll(ctx, ids)
	}
	if err != nil {
		return control.Enrolment{}, err
	}
	for _, id := range ids {
		s.log.Info().Str("role", string(id.Role)).Str("name", id.Name).Msg("enrolled")
	}
	return reply, nil
}

func (s *shard) issue(request control.EnrollRequest) ([]auth.Identity, control.Enrolment, error) {
	security := s.hub.security
	reply := control.Enrolment{CA: security.ca}
	if n := len(request.Applicants); n == 0 || n > control.MaxApplicants || request.Role != auth.Site && request.Role != auth.Reader {
		return nil, reply, fmt.Errorf("enroll takes from 1 to %d sites or readers", control.MaxApplicants)
	}
	needsTLS := security.natsTLS != nil || s.hub.broker == nil && s.JS.Conn().TLSRequired()
	var ids []auth.Identity
	for _, applicant := range request.Applicants {
		if err := events.ValidateClusterName(applicant.Name); err != nil {
			return nil, reply, err
		}
		id := auth.Identity{Role: request.Role, Name: applicant.Name, Key: applicant.Key}
		if id.Role == auth.Site {
			id.Shard = s.Name
		}
		token, err := security.keys.Issue(id, needsTLS)
		if err != nil {
			return nil, reply, err
		}
		ids, reply.JWTs = append(ids, id), append(reply.JWTs, token)
	}
	return ids, reply, nil
}

// register creates the clusters that are new, and relabels those that are given labels.
func (s *shard) register(ctx context.Context, applicants []control.Applicant) error {
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	var entries []events.Entry
	err := s.engine.Inspect(func(f *processors.Fold) {
		for _, applicant := range applicants {
			register, known := f.Registration(applicant.Name)
			if !known || len(applicant.Labels) > 0 {
				register.Cluster, register.Labels = applicant.Name, applicant.Labels
				entries = append(entries, events.Entry{Payload: &register})
			}
		}
	})
	if err == nil {
		err = s.client.Publish(ctx, entries...)
	}
	if err != nil {
		return fmt.Errorf("register: %w", err)
	}
	return s.catchUp(ctx)
}

func (s *shard) revoke(ctx context.Context, request control.RevokeRequest) (bool, error) {
	security := s.hub.security
	switch {
	case security.keys == nil && request.Forget:
		return false, nil
	case security.keys == nil:
		return false, errNoAuth
	}
	ctx, cancel := context.WithTimeout(ctx, enrolTimeout)
	defer cancel()
	id, err := security.roster.Revoke(ctx, auth.Identity{Role: request.Role, Name: request.Name, Shard: s.Name}, request.Forget)
	if err != nil || id.Key == "" {
		return false, err
	}
	s.log.Info().Str("role", string(id.Role)).Str("name", id.Name).Msg("revoked")
	return true, nil
}
