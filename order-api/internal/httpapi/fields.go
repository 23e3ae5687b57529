package httpapi

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"lapse/shared/order"
)

const (
	longestName                        = 64
	maxMetadataBytes, maxMetadataDepth = 4 << 10, 8
)

// isName reports whether text is safe as a segment of a URL's path, and in a header.
func isName(text string) bool {
	foreign := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.:", r)
	}
	return len(text) <= longestName && strings.Trim(text, ".") != "" && !strings.ContainsFunc(text, foreign)
}

func checkName(field, text string) error {
	if !isName(text) {
		return order.Invalid(field, fmt.Sprintf("must be 1 to %d letters, digits and - _ . : (and not only dots)", longestName))
	}
	return nil
}

// checkLabel refuses an id or a title that nobody could read or type again.
func checkLabel(field, text string) error {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return order.Invalid(field, "must not have control characters, such as a line end")
	}
	if text != "" && strings.TrimSpace(text) == "" {
		return order.Invalid(field, "must not be blank")
	}
	return nil
}

// check refuses a label as checkLabel does, and one that is too long.
func (l label) check(field string) error {
	const longest = 128
	if l == inexactLabel {
		return order.Invalid(field, "is a number that may have lost digits: send it as a string")
	}
	if utf8.RuneCountInString(string(l)) > longest {
		return order.Invalid(field, fmt.Sprintf("may have %d characters at most", longest))
	}
	return checkLabel(field, string(l))
}

func checkWebURL(field, text string) error {
	if address, err := url.Parse(text); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return order.Invalid(field, "must be an http or https URL")
	}
	return nil
}

// parseVersion reads If-Match, with or without an ETag's quotes. It gives 0 for none and for any, and -1 for what is no version.
func parseVersion(tag string) int {
	if tag == "" || tag == "*" {
		return 0
	}
	version, err := strconv.Atoi(strings.Trim(strings.TrimPrefix(tag, "W/"), `"`))
	if err != nil || version < 1 {
		return -1
	}
	return version
}

// parseInstant reads an optional time.
func parseInstant(field, text string) (order.Instant, error) {
	if text == "" {
		return 0, nil
	}
	instant, err := order.ParseInstant(text)
	if err != nil {
		return 0, order.Invalid(field, err.Error())
	}
	return instant, nil
}

// Deadline is how a request gives a deadline.
type Deadline struct {
	ExpiresIn whole  `json:"expires_in,omitempty" example:"900" minimum:"1" maximum:"7776000" doc:"Seconds from now, up to 90 days."`
	ExpiresAt string `json:"expires_at,omitempty" minLength:"1" maxLength:"64" doc:"In place of expires_in: an RFC 3339 time with its zone."`
}

func (d Deadline) parse() (order.Deadline, error) {
	return When{d.ExpiresIn, d.ExpiresAt}.parse("expires_")
}

// When is how a request gives any other time ahead.
type When struct {
	In whole  `json:"in,omitempty" example:"604800" minimum:"1" maximum:"7776000" doc:"Seconds from now, up to 90 days."`
	At string `json:"at,omitempty" minLength:"1" maxLength:"64" doc:"In place of in: an RFC 3339 time with its zone."`
}

// parse names the fields with a prefix.
func (w When) parse(prefix string) (order.Deadline, error) {
	if w.In != 0 && w.At != "" {
		return order.Deadline{}, order.Invalid(prefix+"at", "cannot be given together with "+prefix+"in")
	}
	at, err := parseInstant(prefix+"at", w.At)
	return order.Deadline{In: time.Duration(w.In) * time.Second, At: at}, err
}

// parseMetadata returns the object without its white space, and otherwise as it was sent, so that large numbers stay exact.
func parseMetadata(raw metadata) (json.RawMessage, error) {
	if len(raw) == 0 || string(raw) == "null" || raw[0] == '[' { // its schema takes only an empty list, which is PHP's empty map
		return nil, nil
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, raw); err != nil {
		return nil, err
	}
	if compact.Len() > maxMetadataBytes {
		return nil, order.Invalid("metadata", fmt.Sprintf("is over the limit of %d bytes", maxMetadataBytes))
	}
	for tokens := jsontext.NewDecoder(bytes.NewReader(compact.Bytes())); tokens.PeekKind() != 0; {
		if _, err := tokens.ReadToken(); err != nil {
			return nil, err
		}
		if tokens.StackDepth() > maxMetadataDepth {
			return nil, order.Invalid("metadata", fmt.Sprintf("is nested more than %d deep", maxMetadataDepth))
		}
	}
	return compact.Bytes(), nil
}

// checkText is checkLabel for text from a path, which no JSON decoder has checked.
func checkText(field, text string) error {
	if !utf8.ValidString(text) {
		return order.Invalid(field, "must be UTF-8, percent-encoded")
	}
	return checkLabel(field, text)
}
