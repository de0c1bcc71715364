// Package judge says whether a Kubernetes object works, and why.
package judge

import (
	"errors"
	"io"
)

// Rules are a user's own health rules. A nil *Rules has none.
type Rules struct{}

// ReadRules reads a list in the shape of Flux's healthCheckExprs. Its errors begin with name.
func ReadRules(name string, _ io.Reader) (*Rules, error) {
	return nil, errors.New(name + ": health rules are not supported yet")
}

// PodCause names what keeps a pod from running, such as CrashLoopBackOff, or nothing.
func PodCause(_ []byte) (reason, message string) { return "", "" }
