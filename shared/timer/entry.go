package timer

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	maxIDLength = 64
	lastInstant = 253402300799999 // the end of the year 9999
)

// ErrInvalidEntry is wrapped by Arm for an entry that no timer can carry.
var ErrInvalidEntry = errors.New("invalid timer entry")

// Validate reports the first entry whose id or instant is out of range.
func Validate(entries ...Entry) error {
	for _, e := range entries {
		if e.ID == "" || len(e.ID) > maxIDLength || strings.ContainsFunc(e.ID, notAlphanumeric) {
			return fmt.Errorf("%w: id %.70q is not 1 to %d letters and digits", ErrInvalidEntry, e.ID, maxIDLength)
		}
		if e.At < 0 || e.At > lastInstant {
			return fmt.Errorf("%w: instant %d is not between 1970 and 9999", ErrInvalidEntry, e.At)
		}
	}
	return nil
}

func notAlphanumeric(r rune) bool {
	return (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
}

// ParseEntry reads an entry from its decimal instant and its id.
func ParseEntry(instant, id string) (Entry, error) {
	at, err := strconv.ParseInt(instant, 10, 64)
	if err != nil {
		return Entry{}, fmt.Errorf("%w: instant %.30q is not a number", ErrInvalidEntry, instant)
	}
	e := Entry{ID: id, At: at}
	return e, Validate(e)
}

// Compare orders entries by instant, then id.
func Compare(a, b Entry) int {
	if a.At != b.At {
		return cmp.Compare(a.At, b.At)
	}
	return strings.Compare(a.ID, b.ID)
}
