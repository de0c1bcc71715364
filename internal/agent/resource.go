package agent

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetstream/fleetstream/internal/ingest/kube"
)

// ResourceName is a resource as kubectl users type it: a plural, singular, short name or kind,
// then optionally ".group" or ".version.group".
type ResourceName struct{ name, qualifier string }

var resourceSyntax = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)

// ParseResourceName accepts any letter case, and refuses Secrets.
func ParseResourceName(text string) (ResourceName, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	if !resourceSyntax.MatchString(lower) {
		return ResourceName{}, fmt.Errorf("%q is not a resource, such as deployments or kustomizations.kustomize.toolkit.fluxcd.io", text)
	}
	var n ResourceName
	n.name, n.qualifier, _ = strings.Cut(strings.TrimSuffix(lower, "."), ".")
	// No other resource of the core group answers to these, and it is searched first.
	if (n.name == "secrets" || n.name == "secret") && n.admits(schema.GroupVersion{Version: "v1"}) {
		return ResourceName{}, errors.New("the agent never reads Secrets")
	}
	return n, nil
}

func (n ResourceName) String() string { return strings.TrimSuffix(n.name+"."+n.qualifier, ".") }

func (n ResourceName) admits(gv schema.GroupVersion) bool {
	if gv.Group == "" {
		return slices.Contains([]string{"", "core", gv.Version, gv.Version + ".core"}, n.qualifier)
	}
	// As with kubectl, the group's first labels are enough: "kustomizations.kustomize".
	return n.qualifier == "" || strings.HasPrefix(gv.Group+".", strings.TrimPrefix(n.qualifier, gv.Version+".")+".")
}

func (n ResourceName) matches(r metav1.APIResource) bool {
	named := n.name == r.Name || n.name == r.SingularName || strings.EqualFold(n.name, r.Kind) || slices.Contains(r.ShortNames, n.name)
	return named && !strings.Contains(r.Name, "/") && slices.Contains(r.Verbs, "watch")
}

// defaultResources are followed wherever they are installed. deploy/agent-rbac.yaml and the chart grant them.
var defaultResources = []ResourceName{
	{"deployments", "apps"}, {"statefulsets", "apps"}, {"daemonsets", "apps"}, {"cronjobs", "batch"},
	{"kustomizations", "kustomize.toolkit.fluxcd.io"}, {"helmreleases", "helm.toolkit.fluxcd.io"},
	{"gitrepositories", fluxSources}, {"ocirepositories", fluxSources}, {"helmrepositories", fluxSources},
	{"helmcharts", fluxSources}, {"buckets", fluxSources},
	{"applications", "argoproj.io"}, {"applicationsets", "argoproj.io"},
}

const fluxSources = "source.toolkit.fluxcd.io"

// resource is something that the API server serves.
type resource struct {
	schema.GroupVersionResource
	kind string
}

func (r resource) objectType() kube.Type {
	return kube.Type{APIVersion: r.GroupVersion().String(), Kind: r.kind}
}

var (
	sliceResource = resource{schema.GroupVersionResource{Group: "discovery.k8s.io", Version: "v1", Resource: "endpointslices"}, "EndpointSlice"}
	nodeResource  = resource{schema.GroupVersionResource{Version: "v1", Resource: "nodes"}, "Node"}
	podResource   = resource{schema.GroupVersionResource{Version: "v1", Resource: "pods"}, "Pod"}
	jobResource   = resource{schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}, "Job"}
)

var errNotServed = errors.New("the API server has no such resource")

// catalog is one look at what the API server serves. It reads a group only if a name may be in it.
type catalog struct {
	api      *apiServer
	versions []schema.GroupVersion // in the server's order of preference
	served   map[schema.GroupVersion][]metav1.APIResource
}

func readCatalog(ctx context.Context, api *apiServer) (*catalog, error) {
	var list metav1.APIGroupList
	if err := api.getJSON(ctx, "/apis", &list); err != nil {
		return nil, err
	}
	c := &catalog{api: api, versions: []schema.GroupVersion{{Version: "v1"}}, served: map[schema.GroupVersion][]metav1.APIResource{}}
	for _, group := range list.Groups {
		for _, v := range group.Versions {
			c.versions = append(c.versions, schema.GroupVersion{Group: group.Name, Version: v.Version})
		}
	}
	return c, nil
}

// find returns the first match. The error is errNotServed only if every group could be read.
func (c *catalog) find(ctx context.Context, name ResourceName) (resource, error) {
	failure := errNotServed
	for _, gv := range c.versions {
		if !name.admits(gv) {
			continue
		}
		served, err := c.resources(ctx, gv)
		if err != nil && !strings.Contains(gv.Group, ".") {
			return resource{}, err // a built-in group would have had the first claim to the name
		} else if err != nil {
			failure = err
		}
		if i := slices.IndexFunc(served, name.matches); i >= 0 {
			return resource{gv.WithResource(served[i].Name), served[i].Kind}, nil
		}
	}
	return resource{}, failure
}

func (c *catalog) resources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	if served, ok := c.served[gv]; ok {
		return served, nil
	}
	path := "/apis/" + gv.String()
	if gv.Group == "" {
		path = "/api/" + gv.Version
	}
	var list metav1.APIResourceList
	if err := c.api.getJSON(ctx, path, &list); err != nil {
		return nil, err
	}
	c.served[gv] = list.APIResources
	return list.APIResources, nil
}
