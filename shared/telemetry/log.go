// Package telemetry is Lapse's logs, metrics and traces.
package telemetry

import (
	"os"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Of each message, a second logs the first logBurst and then one in logOneIn. The event feed is the full record.
const logBurst, logOneIn = 100, 1000

// NewLog writes JSON lines to standard error.
func NewLog(level zapcore.Level) *zap.Logger {
	format := zap.NewProductionEncoderConfig()
	format.TimeKey, format.EncodeTime = "time", zapcore.ISO8601TimeEncoder
	core := zapcore.NewCore(zapcore.NewJSONEncoder(format), zapcore.Lock(os.Stderr), level)
	return zap.New(zapcore.NewSamplerWithOptions(core, time.Second, logBurst, logOneIn))
}
