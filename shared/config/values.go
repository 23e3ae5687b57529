package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"lapse/shared/order"
)

// parseDuration reads what time.ParseDuration reads, and whole days.
func parseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 30s, 15m, 2h or 90d", text)
	}
	return duration, nil
}

// Reminders are written as name=after:1m,name=before:5m:always.
type Reminders []order.Reminder

// UnmarshalText reads the list.
func (r *Reminders) UnmarshalText(text []byte) error {
	for entry := range strings.SplitSeq(string(text), ",") {
		name, when, _ := strings.Cut(entry, "=")
		reminder := order.Reminder{Name: strings.TrimSpace(name)}
		when, reminder.Always = strings.CutSuffix(strings.TrimSpace(when), ":always")
		anchor, span, _ := strings.Cut(when, ":")
		seconds := map[string]*int64{"after": &reminder.After, "before": &reminder.Before}[anchor]
		duration, err := parseDuration(span)
		if err != nil || seconds == nil || reminder.Name == "" || len(reminder.Name) > 64 ||
			duration < time.Second || duration > order.MaxHold || duration%time.Second != 0 {
			return fmt.Errorf("%q is not like name=after:1m or name=before:5m:always, in whole seconds up to 90 days", entry)
		}
		*seconds = int64(duration / time.Second)
		*r = append(*r, reminder)
	}
	return order.CheckReminders(*r)
}
