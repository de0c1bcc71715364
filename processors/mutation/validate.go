package mutation

import (
	"errors"
	"fmt"
	"net/url"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetstream/fleetstream/events"
)

// validator collects faults. It words them itself, because rejected events carry the words.
type validator struct{ faults []events.FieldError }

func (v *validator) failf(field, format string, args ...any) {
	v.faults = append(v.faults, events.FieldError{Field: field, Problem: fmt.Sprintf(format, args...)})
}

const labelRule = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"

func (v *validator) cluster(name string, spec *events.ClusterSpec) {
	if fault, ok := errors.AsType[*events.FieldError](events.ValidateClusterName(name)); ok {
		v.faults = append(v.faults, *fault)
	}
	if spec.SyncMode != "" && spec.SyncMode != "Push" && spec.SyncMode != "Pull" {
		v.failf("spec.syncMode", "%+.64q must be Push or Pull", spec.SyncMode)
	}
	v.apiEndpoint(spec.APIEndpoint)
	v.proxyURL(spec.ProxyURL)
	v.secretRef("spec.secretRef", spec.SecretRef)
	v.secretRef("spec.impersonatorSecretRef", spec.ImpersonatorSecretRef)
	v.labelValue("spec.provider", spec.Provider)
	v.labelValue("spec.region", spec.Region)
	v.zones(spec.Zone, spec.Zones)
	v.taints(spec.Taints)
}

// apiEndpoint does not repeat the URL in its faults, nor does proxyURL: it may hold a password.
func (v *validator) apiEndpoint(text string) {
	if text == "" {
		return
	}
	if u, err := url.Parse(text); err != nil || u.Host == "" {
		v.failf("spec.apiEndpoint", `must be a URL with a host, such as "https://api.example.com:6443"`)
	} else if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		v.failf("spec.apiEndpoint", "must not hold a user, a query or a fragment")
	}
}

func (v *validator) proxyURL(text string) {
	if text == "" {
		return
	}
	if u, err := url.Parse(text); err != nil || !slices.Contains([]string{"http", "https", "socks5"}, u.Scheme) {
		v.failf("spec.proxyURL", "must be an http, https or socks5 URL")
	}
}

func (v *validator) secretRef(field string, ref *events.SecretRef) {
	if ref != nil && ref.Namespace == "" {
		v.failf(field+".namespace", "is required")
	}
	if ref != nil && ref.Name == "" {
		v.failf(field+".name", "is required")
	}
}

func (v *validator) labelValue(field, value string) {
	if len(validation.IsValidLabelValue(value)) > 0 {
		v.failf(field, "%+.64q must be %s", value, labelRule)
	}
}

func (v *validator) zones(zone string, zones []string) {
	if zone != "" && len(zones) > 0 {
		v.failf("spec.zone", "cannot be given together with spec.zones")
		return
	}
	v.labelValue("spec.zone", zone)
	for _, z := range zones {
		v.labelValue("spec.zones", z)
	}
	if slices.Contains(zones, "") {
		v.failf("spec.zones", "must not hold an empty zone")
	}
}

func (v *validator) taints(taints []events.Taint) {
	for i, t := range taints {
		field := fmt.Sprintf("spec.taints[%d]", i)
		if len(validation.IsQualifiedName(t.Key)) > 0 {
			v.failf(field+".key", "%+.64q must be %s, after an optional 'domain/'", t.Key, labelRule)
		}
		v.labelValue(field+".value", t.Value)
		if t.Effect != events.EffectNoSchedule && t.Effect != events.EffectNoExecute {
			v.failf(field+".effect", "%+.64q must be NoSchedule or NoExecute", t.Effect)
		}
		if slices.ContainsFunc(taints[:i], func(p events.Taint) bool { return p.Key == t.Key && p.Effect == t.Effect }) {
			v.failf(field, "repeats the key and effect of an earlier taint")
		}
	}
}
