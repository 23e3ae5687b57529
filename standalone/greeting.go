package main

import (
	"fmt"
	"strings"

	"lapse/shared/config"
)

// greeting says where Lapse is, and gives a command to try. It names the key's file and not the key, since output is often logged.
func greeting(settings *config.Config, keyFile string) string {
	address := config.LocalURL(settings.Listen)
	key, keyPlace := "$LAPSE_API_KEY", "LAPSE_API_KEY"
	if keyFile != "" {
		key, keyPlace = "$(cat '"+strings.ReplaceAll(keyFile, "'", `'\''`)+"')", keyFile
	}
	var shop string
	if settings.Demo {
		shop = "  Demo shop   " + address + "/\n"
	}
	return fmt.Sprintf(`
Lapse is running at %[1]s

%[2]s  Console     %[1]s/console
  API docs    %[1]s/docs
  API key     in %[3]s

Create an order that lapses in 10 seconds:

  curl %[1]s/v1/orders -H "Authorization: Bearer %[4]s" -d '{"customer_id": "c1", "amount": 1999, "currency": "USD", "expires_in": 10}'

`, address, shop, keyPlace, key)
}
