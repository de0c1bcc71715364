package events

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

func TestValidation(t *testing.T) {
	for _, c := range []struct {
		entry         EntryType
		payload, want string
	}{
		{"weather", `{}`, `type: "weather" is not an entry type`},
		{EntryProbe, `{}`, "status: is required"},
		{EntryProbe, `{"status":"up"}`, `status: "up" must be True, False or Unknown`},
		{EntryProbe, `{"status":"\u001b[2J"}`, `status: "\x1b[2J" must be`},
		{EntryProbe, `{"status":true,"ageMs":-1}`, "ageMs: must be between 0 and"},
		{EntryProbe, `{"status":true,"spanMs":1.5}`, "spanMs: must be a whole number"},
		{EntryProbe, `{"status":true,"sourceSeq":-1}`, "sourceSeq: must be a whole number of at most 64 bits, not below 0"},
		{EntryProbe, `{"status":true,"reason":7}`, "reason: must be a string"},
		{EntryProbe, `{"status":true,"version":"a\nb"}`, "version: must not hold control characters"},
		{EntryCheck, `{"name":"Power"}`, "status: is required"},
		{EntryCheck, `{"name":"Power","deleted":true}`, ""},
		{EntryCheck, `{"name":"Healthy","status":true}`, "name: Healthy is a condition that every cluster has"},
		{EntryCheck, `{"name":"Power","status":true,"ttl":30}`, "ttl: must be a duration with a unit"},
		{EntryCheck, `{"name":"Power","status":true,"ttl":"-1s"}`, "ttl: must be between 0s"},
		{EntryObject, `{"name":"a"}`, "kind: is required"},
		{EntryObject, `{"kind":"Pod","name":"a","namespace":"A"}`, `namespace: "A" must be`},
		{EntryObject, `{"kind":"Pod","name":"a","conditions":[{"status":"maybe"}]}`, ""},
		{EntryObject, `{"kind":"Pod","name":"a","conditions":{}}`, "conditions: must be a list"},
		{EntryObject, `{"kind":"Pod","name":"a","conditions":[{}` + strings.Repeat(",{}", 256) + `]}`, "conditions: has 257 items, over the limit of 256"},
		{EntryEndpoints, `{"namespace":"a"}`, "slice: is required"},
		{EntryEndpoints, `{"namespace":"a","slice":"s","endpoints":null,"ports":[{"port":null}]}`, ""},
		{EntryEndpoints, `{"namespace":"a","slice":"s","service":"a.b"}`, `service: "a.b" must be`},
		{EntryEndpoints, `{"namespace":"a","slice":"s","endpoints":[{},{"addresses":["a","\n"]}]}`, "endpoints[1].addresses[1]: must not hold"},
		{EntryNode, `{"name":"n","allocatable":{"cpu":2,"memory":"4Ei"}}`, ""},
		{EntryNode, `{"name":"n","ready":"yes"}`, "ready: must be true or false"},
		{EntryNode, `{"name":"n","allocatable":{"cpu":"two"}}`, `allocatable.cpu: "two" is not a quantity`},
		{EntryNode, `{"name":"n","requested":{"cpu":"-1"}}`, "requested.cpu: must not be negative"},
		{EntrySync, `{"of":"probe","phase":"end"}`, `of: "probe" must be object, endpoints or node`},
		{EntrySync, `{"of":"node"}`, "phase: is required"},
		{EntryRegister, `{"cluster":"a=b"}`, `cluster: "a=b" must be`},
		{EntryRegister, `{"cluster":"a","labels":{"z":"!","b":"?"}}`, `labels.b: "?" must be`},
		{EntryRegister, `{"cluster":"a","spec":{"resourceModels":[{"ranges":[{"min":"x"}]}]}}`, `spec.resourceModels[0].ranges[0].min: "x" is not a quantity`},
		{EntryRemove, `{}`, "cluster: is required"},
		{EntryPolicy, `{"name":"p","selector":"a in"}`, `selector: "a in" is not a label selector`},
		{EntryPolicy, `{"name":"p","silenceLimit":"0s"}`, "silenceLimit: must be above 0s"},
		{EntryPolicy, `{"name":"p","kinds":{"Node":{"grace":"-1s"}}}`, "kinds.Node.grace: must be between"},
		{EntryGroup, `{"name":"all"}`, "name: the group all always holds"},
		{EntryMaintenance, `{"name":"m"}`, "selector: exactly one of"},
		{EntryMaintenance, `{"name":"m","selector":"","cluster":"a"}`, "selector: exactly one of"},
		{EntryMaintenance, `{"name":"m","selector":""}`, ""},
		{EntryMaintenance, `{"name":"m","deleted":true}`, ""},
		{EntryMaintenance, `{"name":"m","cluster":"a","end":"tomorrow"}`, "end: must be an RFC 3339 time"},
		{EntryMaintenance, `{"name":"m","cluster":"a","end":"0001-01-01T00:00:00Z"}`, "end: must be an RFC 3339 time"},
		{EntryMaintenance, `{"name":"m","cluster":"a","start":"2026-01-01T01:00:00+01:00","end":"2026-01-01T00:00:00Z"}`, "end: must be after start"},
		{EntryObject, `{"kind":"Pod","name":"a","Conditions":[{},{"reason":1}]}`, "conditions[1].reason: must be a string"},
		{EntryObject, `{"kind":"Pod","name":"a","verdict":{"status":"fine"}}`, `verdict.status: "fine" must be True`},
		{EntryPolicy, `{"name":"p","kinds":{"Node":{"grace":5}}}`, "kinds.Node.grace: must be a duration"},
		{EntryRegister, `{"cluster":"a","labels":{"\u001b":1}}`, `labels."\x1b": must be a string`},
		{EntryRegister, `{"cluster":"a","spec":{"taints":[{"timeAdded":3}]}}`, "spec.taints[0].timeAdded: must be an RFC 3339 time"},
		{EntryResync, `{"rules":1}`, "statusSeq: must be the sequence of a fence"},
		{EntryResync, `{"statusSeq":1}`, "rules: must be 1 or more"},
	} {
		_, err := DecodePayload(c.entry, []byte(c.payload))
		wantError(t, c.payload, err, c.want)

		var fields map[string]any
		if err := json.Unmarshal([]byte(c.payload), &fields); err != nil {
			t.Fatal(err)
		}
		if _, packed := DecodePayload(c.entry, must(msgpack.Marshal(fields))); fmt.Sprint(packed) != fmt.Sprint(err) {
			t.Errorf("%s: as msgpack %v, but as JSON %v", c.payload, packed, err)
		}
	}
}
