package events

// ClusterSpec is what an operator declares about a cluster, in the shape of Karmada's ClusterSpec.
// It has no proxyHeader: that field holds credentials, and every subscriber can read a spec.
type ClusterSpec struct {
	ID                          string          `json:"id,omitempty"`
	SyncMode                    string          `json:"syncMode,omitempty"`
	APIEndpoint                 string          `json:"apiEndpoint,omitempty"`
	SecretRef                   *SecretRef      `json:"secretRef,omitempty"`
	ImpersonatorSecretRef       *SecretRef      `json:"impersonatorSecretRef,omitempty"`
	InsecureSkipTLSVerification bool            `json:"insecureSkipTLSVerification,omitempty"`
	ProxyURL                    string          `json:"proxyURL,omitempty"`
	Provider                    string          `json:"provider,omitempty"`
	Region                      string          `json:"region,omitempty"`
	Zone                        string          `json:"zone,omitempty"`
	Zones                       []string        `json:"zones,omitempty"`
	Taints                      []Taint         `json:"taints,omitempty"`
	ResourceModels              []ResourceModel `json:"resourceModels,omitempty"`
}

// SecretRef names a Secret. fleetstream never reads it.
type SecretRef struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Taint tells a scheduler to keep work away from a cluster.
type Taint struct {
	Key       string `json:"key"`
	Value     string `json:"value,omitempty"`
	Effect    string `json:"effect"`
	TimeAdded *Time  `json:"timeAdded,omitempty"`
}

// The effects of a taint, and the keys of the two taints that follow Ready.
const (
	EffectNoSchedule = "NoSchedule"
	EffectNoExecute  = "NoExecute"
	TaintNotReady    = "cluster.karmada.io/not-ready"
	TaintUnreachable = "cluster.karmada.io/unreachable"
)

// ResourceModel is one grade of node size.
type ResourceModel struct {
	Grade  uint32          `json:"grade"`
	Ranges []ResourceRange `json:"ranges"`
}

// ResourceRange bounds one resource within a grade: Min is inside it, Max is not.
type ResourceRange struct {
	Name string   `json:"name"`
	Min  Quantity `json:"min,omitempty"`
	Max  Quantity `json:"max,omitempty"`
}
