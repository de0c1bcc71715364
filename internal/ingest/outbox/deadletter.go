package outbox

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/fleetstream/fleetstream/events"
)

// deadLetterFile lists what will never be sent. It is plain text so that it can be read while the outbox is open.
const deadLetterFile = "set-aside.jsonl"

type deadLetter struct {
	Version int              `json:"version"`
	Time    time.Time        `json:"time"`
	Error   string           `json:"error"`
	Type    events.EntryType `json:"type"`
	Name    string           `json:"name,omitempty"`
	Payload json.RawMessage  `json:"payload,omitempty"`
}

func (o *Outbox) addDeadLetter(p events.AgentPayload, why error) {
	key, path := KeyOf(p), filepath.Join(o.cfg.Dir, deadLetterFile)
	line := deadLetter{Version: formatVersion, Time: o.cfg.clock().Wall, Error: why.Error(), Type: p.EntryType(), Name: key.Name}
	limit := min(o.cfg.MaxBytes/16, 1<<20)
	if payload, err := json.Marshal(p); err == nil && int64(len(payload)) < limit/2 {
		line.Payload = payload
	}
	o.cfg.Log.Warn().Err(why).Str("type", string(line.Type)).Str("kind", key.Kind).Str("namespace", key.Namespace).
		Str("name", key.Name).Str("file", path).Msg("set an entry aside")
	if err := appendLine(path, line, limit); err != nil {
		o.cfg.Log.Error().Err(err).Msg("could not record the entry that was set aside")
	}
}

// appendLine keeps two files of at most limit bytes: the present one, and the one before it.
func appendLine(path string, line deadLetter, limit int64) error {
	text, err := json.Marshal(line)
	if err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Size()+int64(len(text)) >= limit {
		if err := os.Rename(path, path+".1"); err != nil {
			return err
		}
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(text, '\n'))
	return errors.Join(err, f.Close())
}
