// Package deploy_test checks the files in deploy/ against the product and the programs that read them.
package deploy_test

import (
	"os"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fleetstream/fleetstream/test/harness"
)

func path(name string) string { return filepath.Join(harness.Root(), "deploy", name) }

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(path(name))
	harness.Must(t, err)
	return string(data)
}

// decode reads YAML, and so JSON.
func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	harness.Must(t, yaml.Unmarshal([]byte(text), &value))
	return value
}
