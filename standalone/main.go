// Command lapse is both of Lapse's services in one process. By default it needs no server.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	consumer "lapse/expiry-consumer/app"
	api "lapse/order-api/app"
	"lapse/shared/config"
	"lapse/shared/store"
	"lapse/shared/timer"
	"lapse/shared/wiring"
	"lapse/standalone/internal/memtimer"
	"lapse/standalone/internal/sqlite"
)

func main() {
	var keyFile string // empty if the settings give the key
	serve := func(ctx context.Context, r *wiring.Runtime, ready func()) error {
		return api.Run(ctx, r, func() {
			fmt.Print(greeting(r.Config, keyFile))
			ready()
		})
	}
	wiring.Program{
		Name:     config.Standalone,
		Summary:  "lapse holds stock for unpaid orders and closes them at their deadline, in one process, on SQLite.\nTry it with: LAPSE_DEMO=true lapse",
		Services: []wiring.Service{serve, consumer.Run},
		Ballast:  32 << 20,
		Prepare: func(settings *config.Config) error {
			if len(settings.APIKeys) > 0 {
				return nil
			}
			keyFile = filepath.Join(settings.DataDir, "api-key")
			return keepKey(settings, keyFile)
		},
		SQLite: func(settings *config.Config) (store.Dialect, error) {
			if err := os.MkdirAll(settings.DataDir, 0o700); err != nil {
				return store.Dialect{}, err
			}
			return sqlite.Dialect(filepath.Join(settings.DataDir, "lapse.db"))
		},
		MemoryTimer: func(options timer.Options) timer.Timer { return memtimer.New(options) },
	}.Main()
}

// keepKey sets the API key from its file, which the first start generates.
func keepKey(settings *config.Config, path string) error {
	key, err := config.ReadSecret(path)
	if errors.Is(err, fs.ErrNotExist) {
		key = rand.Text()
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			err = os.WriteFile(path, []byte(key+"\n"), 0o600)
		}
	}
	if err == nil {
		err = settings.SetAPIKeys(key)
	}
	if err != nil {
		return fmt.Errorf("the API key in LAPSE_DATA_DIR, %s: %w", path, err)
	}
	return nil
}
