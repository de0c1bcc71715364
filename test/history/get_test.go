package history

import (
	"strings"
	"testing"
)

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestFindingThings(t *testing.T) {
	log := badNight().add(1210, "probe", "'cluster':'%s','status':'True','version':'v1.34.3'", shop(1))
	for _, service := range []string{"till:false", "web:true"} {
		name, ready, _ := strings.Cut(service, ":")
		log.add(1210, "endpoints", "'cluster':'%s','namespace':'shop','slice':'%s','service':'%[2]s','endpoints':[{'addresses':['198.51.100.1'],'conditions':{'ready':%s}}]", shop(39), name, ready)
	}
	log.add(1210, "register", "'cluster':'%s','labels':{'open':'no'},'annotations':{'address':'1 High St: \\n#2'},'spec':{'region':'eu'}", shop(2))
	log.add(1210, "maintenance", "'name':'typed','selector':'ring=none','start':'2099-03-02 09:00:10Z','end':'2099-03-02T11:00:00+0100'")
	log.add(1210, "group", "'name':'lte','selector':'carrier=lte'").probe(1215, shop(0), "True")
	h := log.hub(t)
	awaitStored(t, h)
	cli := h.CLI()
	for _, when := range [][]string{nil, {"--at", log.stamp(1215)}} {
		get := func(args ...string) string {
			return words(cli.OK(append(append([]string{"get"}, args...), when...)...))
		}
		contains(t, get("objects", "--kind", "helmrelease", "--by", "revision"), "HelmRelease apps pos r41 27 26 0 1 0 HelmRelease apps pos r42 13 0 13 0 0")
		contains(t, get("clusters", "--by", "version"), "<none> 39 ", "v1.34.3 1 ")
		equal(t, "services", get("endpoints", "--no-backends", "-o", "csv"), "cluster,namespace,service,ready,terminating,addresses "+shop(39)+",shop,till,0/1,0,198.51.100.1")
		if unhealthy := get("clusters", "--unhealthy"); !strings.Contains(unhealthy, shop(20)) || strings.Contains(unhealthy, shop(22)) {
			t.Errorf("unhealthy: %s", unhealthy)
		}
	}
	contains(t, words(cli.OK("get", "maintenance")), "2099-03-02T09:00:10Z 2099-03-02T10:00:00Z")
	contains(t, cli.OK("explain", shop(2)), "address=1 High St")

	other := newScript().add(0, "tick", "").hub(t).CLI()
	for _, kind := range []string{"policies", "groups", "maintenance", "registrations"} {
		declared := cli.OK("get", kind, "-o", "yaml")
		contains(t, declared, "---\ntype: ")
		other.Input(declared).OK("publish", "-f", "-")
		other.OK("get", "policies") // which waits for the fold
		if kind != "groups" {       // a group shows at the next second
			equal(t, kind, other.OK("get", kind, "-o", "yaml"), declared)
		}
	}

	contains(t, cli.OK("ack", shop(0), "--for", "7d", "--reason", "known"), "HelmRelease/apps/db, HelmRelease/apps/pos")
	contains(t, cli.OK("get", "acks"), shop(0), "known")
	cli.OK("ack", shop(0), "--end")
	equal(t, "acks", cli.OK("get", "acks"), "")
}
