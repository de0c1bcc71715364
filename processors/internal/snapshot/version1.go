package snapshot

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// decodeByPosition reads version 1, where a struct is an array of its first fields. A blank field
// holds the place of one that is no longer kept.
func decodeByPosition(in *msgpack.Decoder, v reflect.Value) error {
	code, err := in.PeekCode()
	switch {
	case err != nil:
		return err
	case code == msgpcode.Nil, !v.CanSet():
		return in.Skip()
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return decodeByPosition(in, v.Elem())
	case v.Kind() == reflect.Map:
		return decodeMap(in, v)
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		return decodeArray(in, v)
	default:
		return in.DecodeValue(v)
	}
}

func decodeArray(in *msgpack.Decoder, v reflect.Value) error {
	n, err := in.DecodeArrayLen()
	if err != nil {
		return err
	}
	element := v.Field
	if v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		element = v.Index
	} else if n > v.NumField() {
		return fmt.Errorf("%s has %d fields, not %d", v.Type(), v.NumField(), n)
	}
	for i := 0; i < n && err == nil; i++ {
		err = decodeByPosition(in, element(i))
	}
	return err
}

func decodeMap(in *msgpack.Decoder, v reflect.Value) error {
	n, err := in.DecodeMapLen()
	v.Set(reflect.MakeMap(v.Type()))
	for ; n > 0 && err == nil; n-- {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		err = cmp.Or(in.DecodeValue(key), decodeByPosition(in, value))
		v.SetMapIndex(key, value)
	}
	return err
}

// upgrade gives each object the grace that its kind had, so that no cluster changes status. Services
// had none, and start theirs now.
func (c *Cluster) upgrade(now time.Time) {
	c.Outdated = len(c.Services) > 0
	c.ServiceGrace.Listing.Synced = c.Outdated
	if c.Objects == nil {
		return
	}
	for i := range c.Objects.Kinds {
		k := &c.Objects.Kinds[i]
		k.Grace.Listing.Synced = true
		for _, o := range k.Objects {
			if o.Verdict.Status == "True" {
				continue
			}
			r := Record{Key: o.Key, Fault: o.Verdict, Down: true, Since: k.State.Held}
			if k.State.Shown.Status != "True" {
				r.Since, r.Shown, r.Failures = now, true, 1
			}
			k.Grace.Records = append(k.Grace.Records, r)
		}
	}
}
