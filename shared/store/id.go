package store

import (
	"database/sql/driver"
	"strings"

	"github.com/oklog/ulid/v2"

	"lapse/shared/order"
)

// ID is an order's id in a query or a row. It is stored as 16 bytes, since every index has a copy.
type ID string

// IDs converts ids for a query.
func IDs(ids []string) []ID {
	converted := make([]ID, len(ids))
	for i, id := range ids {
		converted[i] = ID(id)
	}
	return converted
}

// Value is for the driver. Text that is no id matches no row.
func (id ID) Value() (driver.Value, error) {
	parsed, err := ulid.ParseStrict(string(id))
	if err != nil || strings.ToUpper(string(id)) != string(id) {
		parsed = ulid.ULID{}
	}
	return parsed[:], nil
}

// Scan is for the driver.
func (id *ID) Scan(stored any) error {
	var parsed ulid.ULID
	err := parsed.Scan(stored)
	*id = ID(parsed.String())
	return err
}

// Time is when the order was created.
func (id ID) Time() order.Instant {
	parsed, _ := ulid.Parse(string(id)) // text that is no id comes before all
	return order.Instant(parsed.Time())
}

// NewID returns an id that sorts by the instant. Those of one millisecond have no fixed order.
func NewID(at order.Instant) string {
	return ulid.MustNew(ulid.Timestamp(at.Time()), ulid.DefaultEntropy()).String()
}

// FirstIDAt is the lowest id of an instant.
func FirstIDAt(at order.Instant) ID {
	return ID(ulid.MustNew(min(ulid.Timestamp(at.Time()), ulid.MaxTime()), nil).String())
}
