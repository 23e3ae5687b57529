//go:build !linux

package dispatch

import "time"

// Only Linux needs the alarm set early.
const alarmError = 0

func nap(time.Duration) {}
