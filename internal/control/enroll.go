package control

import "github.com/fleetstream/fleetstream/internal/access/auth"

// The calls that change who may connect. Each returns once the answering hub enforces the change.
const (
	// Enroll enrols all of its applicants, or none.
	Enroll Call[EnrollRequest, Enrolment] = "enroll"
	// Revoke replies whether there was such a site or reader.
	Revoke Call[RevokeRequest, bool] = "revoke"
)

// MaxApplicants is the most that one Enroll takes.
const MaxApplicants = 200

// EnrollRequest is the request of Enroll.
type EnrollRequest struct {
	Role       auth.Role   `json:"role"`
	Applicants []Applicant `json:"applicants"`
}

// Applicant is a site or a reader. Its private key stays with the command.
type Applicant struct {
	Name string `json:"name"`
	Key  string `json:"key"`
	// Labels replace a site's own, unless there are none.
	Labels map[string]string `json:"labels,omitempty"`
}

// Enrolment is the reply of Enroll.
type Enrolment struct {
	// JWTs are in the order of the applicants.
	JWTs []string `json:"jwts"`
	// CA holds the certificates that sign the hub's, as PEM.
	CA []byte `json:"ca"`
	// Replaced names the applicants whose earlier credentials worked until now.
	Replaced []string `json:"replaced,omitempty"`
}

// RevokeRequest is the request of Revoke.
type RevokeRequest struct {
	Role auth.Role `json:"role"`
	Name string    `json:"name"`
	// Forget frees a site's name for another shard.
	Forget bool `json:"forget,omitempty"`
}
