package broker

import (
	"fmt"
	"regexp"
	"time"

	"github.com/rs/zerolog"
)

// logger passes on the server's warnings. What would end the process goes to Start instead.
type logger struct {
	zerolog.Logger
	// clients is for what single connections cause, so that one site cannot flood the log.
	clients zerolog.Logger
	fatal   chan error
}

func newLogger(to zerolog.Logger) logger {
	return logger{to, to.Sample(&zerolog.BurstSampler{Burst: 20, Period: time.Minute}), make(chan error, 1)}
}

var aboutClient = regexp.MustCompile(` - [cw]id:\d+ - `)

func (l logger) write(level zerolog.Level, format string, v []any) {
	message := fmt.Sprintf("nats: "+format, v...)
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
