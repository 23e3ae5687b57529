package due

import (
	"context"
	"math"

	"go.uber.org/zap"

	"lapse/shared/lifecycle"
	"lapse/shared/store"
	"lapse/shared/timer"
)

const (
	timerSetting = "timer"
	handoverPage = 5000
)

// Handover arms every pending instant, unless this timer has them already: it is the one that was last used
// with the database, and does not forget when the process ends.
func Handover(ctx context.Context, database *store.Store, t timer.Timer, name string, forgets bool, log *zap.Logger) {
	var after store.Due
	timer.Retry(ctx, log, "arming the pending orders failed", func() error {
		last, err := database.Setting(ctx, timerSetting, "")
		if err != nil || last == name && !forgets {
			return err
		}
		// If this is cut short, no timer is known to have them all.
		if err := database.SetSetting(ctx, timerSetting, ""); err != nil {
			return err
		}
		for {
			page, err := database.DueAfter(ctx, after, math.MaxInt64, handoverPage)
			if err != nil {
				return err
			}
			if len(page) == 0 {
				return database.SetSetting(ctx, timerSetting, name)
			}
			if err := t.Arm(ctx, lifecycle.Entries(page)); err != nil {
				return err
			}
			after = page[len(page)-1]
		}
	})
}
