package telemetry

import (
	"go.uber.org/zap"

	"lapse/shared/order"
)

// Observer returns the function that logs, counts and traces an order's newly committed events.
func Observer(log *zap.Logger, metrics *Metrics, traces Traces) func(*order.Order) {
	return func(o *order.Order) {
		for i := range o.Events {
			event := &o.Events[i]
			metrics.count(event)
			traces.mark(o.Trace, event)
			level := zap.InfoLevel
			if event.Type == order.EventRefundFailed {
				level = zap.ErrorLevel
			}
			if line := log.Check(level, string(event.Type)); line != nil {
				line.Write(zap.String("order_id", o.ID), zap.Int("sequence", event.Sequence), zap.String("actor", string(event.Actor)))
			}
		}
	}
}
