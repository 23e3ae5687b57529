package timer

import (
	"errors"
	"time"

	"go.uber.org/zap"
)

// ErrMisconfigured is wrapped by Consume and Check when waiting will not help: the address is
// unreadable, or the server answers but lacks something. A server that is merely down is another error.
var ErrMisconfigured = errors.New("the timer's server is set up wrongly")

// CheckTimeout bounds Timer.Check.
const CheckTimeout = time.Second

// Options is what every timer's constructor takes.
type Options struct {
	Clock  Clock
	Log    *zap.Logger
	Parked func() // called for each unreadable message that is set aside
}

// WithDefaults fills what is nil with the process's clock, no log and no callback.
func (o Options) WithDefaults() Options {
	if o.Clock == nil {
		o.Clock = time.Now
	}
	if o.Log == nil {
		o.Log = zap.NewNop()
	}
	if o.Parked == nil {
		o.Parked = func() {}
	}
	return o
}
