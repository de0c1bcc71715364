package broker

import (
	"fmt"

	"github.com/rs/zerolog"
)

// logger passes on the server's warnings. What would end the process goes to Start instead.
type logger struct {
	zerolog.Logger
	fatal chan error
}

func (l logger) Noticef(format string, v ...any) { l.Debug().Msgf("nats: "+format, v...) }
func (l logger) Warnf(format string, v ...any)   { l.Warn().Msgf("nats: "+format, v...) }
func (l logger) Errorf(format string, v ...any)  { l.Error().Msgf("nats: "+format, v...) }
func (logger) Debugf(string, ...any)             {}
func (logger) Tracef(string, ...any)             {}

func (l logger) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
		l.Errorf(format, v...)
	}
}
