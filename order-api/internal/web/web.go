// Package web serves the pages: checkout, console, API reference and, in demo mode, the shop.
package web

import "net/http"

// Options say which pages exist.
type Options struct {
	// Demo adds the shop and the sandbox's pay page.
	Demo bool
	// NotFound answers the paths that are no page or asset. The default is http.NotFound.
	NotFound http.Handler
}

// New returns the handler of the pages and their assets.
func New(options Options) http.Handler {
	if options.NotFound == nil {
		return http.NotFoundHandler()
	}
	return options.NotFound
}
