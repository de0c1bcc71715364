package agent

import (
	"errors"
	"testing"
)

func TestResourceNamesAsKubectlUsersTypeThem(t *testing.T) {
	api, _ := serve(t, map[string]answer{
		"/apis": {200, `{"groups": [{"name": "apps", "versions": [{"version": "v1"}]},
			{"name": "metrics.k8s.io", "versions": [{"version": "v1beta1"}]},
			{"name": "kustomize.toolkit.fluxcd.io", "versions": [{"version": "v1"}, {"version": "v1beta2"}]}]}`},
		"/apis/apps/v1": {200, `{"resources": [{"name": "deployments/status", "kind": "Deployment", "verbs": ["watch"]},
			{"name": "deployments", "kind": "Deployment", "shortNames": ["deploy"], "verbs": ["watch"]}]}`},
		"/apis/metrics.k8s.io/v1beta1":              {503, ""},
		"/apis/kustomize.toolkit.fluxcd.io/v1":      {200, `{"resources": [{"name": "kustomizations", "kind": "Kustomization", "verbs": ["watch"]}]}`},
		"/apis/kustomize.toolkit.fluxcd.io/v1beta2": {200, `{"resources": [{"name": "kustomizations", "kind": "Kustomization", "verbs": ["watch"]}]}`},
	})
	c, err := readCatalog(t.Context(), api)
	must(t, err)
	find := func(text string) (resource, error) {
		name, err := ParseResourceName(text)
		must(t, err)
		return c.find(t.Context(), name)
	}
	for want, texts := range map[string][]string{
		"apps/v1/deployments":                                {"deployments", "Deployments.Apps", "DEPLOYMENT", "deploy", " deployments.v1.apps "},
		"kustomize.toolkit.fluxcd.io/v1/kustomizations":      {"Kustomization", "kustomizations.kustomize.toolkit.fluxcd.io", "kustomizations.kustomize"},
		"kustomize.toolkit.fluxcd.io/v1beta2/kustomizations": {"kustomizations.v1beta2.kustomize.toolkit.fluxcd.io"},
	} {
		for _, text := range texts {
			if r, err := find(text); err != nil || r.GroupVersion().String()+"/"+r.Resource != want {
				t.Errorf("%q is %v (%v), want %s", text, r, err, want)
			}
		}
	}
	if _, err := find("connectors.tailscale.com"); !errors.Is(err, errNotServed) {
		t.Errorf("a missing group: %v", err)
	}
	if _, err := find("connectors"); err == nil || errors.Is(err, errNotServed) {
		t.Errorf("a name that a broken group might serve: %v", err)
	}
}

func TestSecretsAndNonsenseAreRefused(t *testing.T) {
	for _, text := range []string{"secrets", "Secret", "secrets.", "secrets.v1", "SECRETS.v1.", "secrets.core", "", "deployments/pos"} {
		if _, err := ParseResourceName(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
