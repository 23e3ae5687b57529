package scan_test

import (
	"testing"

	"lapse/shared/timer"
	"lapse/shared/timer/scan"
	"lapse/shared/timer/timertest"
)

func TestMain(m *testing.M) { timertest.Main(m) }

func TestContract(t *testing.T) {
	timertest.Run(t, timertest.Subject{
		NewServer: func(*testing.T, timer.Options) timertest.Server {
			return timertest.Server{Open: func() timer.Timer { return scan.New() }}
		},
		HandsNothingOver: true,
	})
}
