package auth

// Sites and readers each have a NATS account apart from the hub's, because permissions alone keep
// nobody out: a reply subject or a consumer's deliver subject makes the server write anywhere in
// the sender's own account. All that they can reach of the hub's account is listed here.

// The hub hears a site's or a reader's request on its own subject, behind one of these prefixes.
const (
	GatePrefix  = "fleet-gate."
	ProxyPrefix = "fleet-desk."
)

// LiveStatus is what readers on the embedded server may also subscribe to, with no JetStream.
const LiveStatus = "fleet.*.status.>"

// Service is a kind of request that crosses into the hub's account.
type Service struct {
	// Subject is where the sender sends it.
	Subject string
	// Prefix is put before the subject on the way. With none, JetStream itself answers, many times.
	Prefix string
}

// Target returns the subject in the hub's account.
func (s Service) Target() string { return s.Prefix + s.Subject }

// Services returns what the account of sites or of readers imports.
func Services(role Role) []Service {
	if role == Site {
		return []Service{{"fleet.*.in.*.*", GatePrefix}, {"fleet.*.parcel.*", GatePrefix}}
	}
	return []Service{
		{"$JS.API.INFO", ProxyPrefix},
		{"$JS.API.STREAM.>", ProxyPrefix},
		{"$JS.API.CONSUMER.CREATE.>", ProxyPrefix},
		{"$JS.API.CONSUMER.INFO.>", ProxyPrefix},
		{"$JS.API.CONSUMER.DELETE.>", ProxyPrefix},
		{"fleet.*.hub.*", ProxyPrefix},
		{"fleet.*.ctl.*", ProxyPrefix},
		// Pulling takes a consumer's name, and the read proxy tells a reader of none but its own.
		{Subject: "$JS.API.CONSUMER.MSG.NEXT.*.*"},
	}
}
