// Command expiry-consumer does all of Lapse's background work.
package main

import (
	"lapse/expiry-consumer/app"
	"lapse/shared/config"
	"lapse/shared/wiring"
)

func main() {
	wiring.Program{
		Name:     config.Consumer,
		Summary:  "expiry-consumer closes unpaid orders at their deadline, follows their payments, and delivers events.",
		Services: []wiring.Service{app.Run},
		Ballast:  6 << 20,
	}.Main()
}
