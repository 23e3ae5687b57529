// Command order-api serves Lapse's HTTP API and pages.
package main

import (
	"lapse/order-api/app"
	"lapse/shared/config"
	"lapse/shared/wiring"
)

func main() {
	wiring.Program{
		Name:     config.API,
		Summary:  "order-api takes orders over HTTP, holds their stock, and arms their deadlines.",
		Services: []wiring.Service{app.Run},
		Ballast:  32 << 20,
	}.Main()
}
