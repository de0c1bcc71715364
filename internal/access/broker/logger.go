package broker

import (
	"fmt"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// logger passes on the server's warnings. What would end the process goes to Start instead.
type logger struct {
	zerolog.Logger
	// clients is for what single connections cause, so that one site cannot flood the log.
	clients zerolog.Logger
	fatal   chan error
	// stuck is the first failed write since the streams were opened, or nil. The server's health
	// check would not do: it knows only of failed publishes, and not of a purge or a sync.
	stuck *atomic.Pointer[error]
}

func newLogger(to zerolog.Logger) logger {
	return logger{to, to.Sample(&zerolog.BurstSampler{Burst: 20, Period: time.Minute}), make(chan error, 1), new(atomic.Pointer[error])}
}

var (
	aboutClient = regexp.MustCompile(` - [cw]id:\d+ - `)
	aboutWrite  = regexp.MustCompile(`^nats: (?:Filestore \[|JetStream stream '\S+ > )(\S+)[\]'] [Cc]ritical write error: (.*)`)
)

func (l logger) write(level zerolog.Level, format string, v []any) {
	message := fmt.Sprintf("nats: "+format, v...)
	if about := aboutWrite.FindStringSubmatch(message); about != nil {
		l.stuck.CompareAndSwap(nil, new(fmt.Errorf("write %s: %s", about[1], about[2])))
	}
	if aboutClient.MatchString(message) {
		l.clients.Warn().Msg(message)
	} else {
		l.WithLevel(level).Msg(message)
	}
}

func (l logger) Noticef(format string, v ...any) { l.Debug().Msgf("nats: "+format, v...) }
func (l logger) Warnf(format string, v ...any)   { l.write(zerolog.WarnLevel, format, v) }
func (l logger) Errorf(format string, v ...any)  { l.write(zerolog.ErrorLevel, format, v) }
func (logger) Debugf(string, ...any)             {}
func (logger) Tracef(string, ...any)             {}

func (l logger) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
		l.Errorf(format, v...)
	}
}
