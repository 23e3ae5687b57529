package dispatch

import (
	"syscall"
	"time"
)

// On Linux, Go's timers ring up to a millisecond late, which is as long as a close takes. So an alarm is set that much
// early, and the thread sleeps through the rest.
const alarmError = time.Millisecond

// nap may end early.
func nap(length time.Duration) {
	_ = syscall.Nanosleep(new(syscall.NsecToTimespec(int64(length))), nil)
}
