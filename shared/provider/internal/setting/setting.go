// Package setting reads the settings of an adapter.
package setting

import (
	"crypto/rsa"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"lapse/shared/provider/internal/remote"
	"lapse/shared/provider/internal/rsakey"
)

// Reader collects faults, so that one start names them all. A fault has the variable's name and
// never its value. What a method returns may be nil until Err has found no fault.
type Reader struct{ faults []error }

// Err joins the faults.
func (r *Reader) Err() error { return errors.Join(r.faults...) }

// Refuse records a fault. The complaint goes on from the variable's name, as in "must be a number".
func (r *Reader) Refuse(variable, complaint string) {
	r.faults = append(r.faults, fmt.Errorf("%s %s", variable, complaint))
}

// Text returns a value that must match the regular expression form, which want puts in words.
func (r *Reader) Text(variable, value, form, want string) string {
	if !regexp.MustCompile(form).MatchString(value) {
		r.Refuse(variable, "must be "+want)
	}
	return value
}

// Address returns a base address without its final slash.
func (r *Reader) Address(variable, value string) string {
	if !remote.IsWebURL(value) || strings.ContainsAny(value, "?#@") {
		r.Refuse(variable, "must be an http or https URL without credentials, query or fragment")
	}
	return strings.TrimRight(value, "/")
}

// PrivateKey returns the merchant's key.
func (r *Reader) PrivateKey(variable, value string) *rsa.PrivateKey {
	key, err := rsakey.Private(value)
	r.note(variable, err)
	return key
}

// ProviderKey returns the key that the provider signs with.
func (r *Reader) ProviderKey(variable, value string, merchant *rsa.PrivateKey) *rsa.PublicKey {
	key, err := rsakey.Public(value)
	r.note(variable, err)
	r.NotOwn(variable, key, merchant)
	return key
}

// NotOwn refuses the merchant's own public key, which the providers' consoles show beside theirs.
func (r *Reader) NotOwn(variable string, key *rsa.PublicKey, merchant *rsa.PrivateKey) {
	if key != nil && merchant != nil && key.Equal(&merchant.PublicKey) {
		r.Refuse(variable, "holds your own public key, and must hold the provider's")
	}
}

// Certificates returns at least one certificate.
func (r *Reader) Certificates(variable, value string) []rsakey.Certificate {
	certificates, err := rsakey.Certificates(value)
	r.note(variable, err)
	return certificates
}

func (r *Reader) note(variable string, err error) {
	if err != nil {
		r.faults = append(r.faults, fmt.Errorf("%s: %w", variable, err))
	}
}
