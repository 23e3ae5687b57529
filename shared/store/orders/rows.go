// Package orders keeps each order in one row, so that one read is always consistent and 50 lines cost what one does.
// More tables follow from those rows: the names that belong to one order each, tags that find orders, and where the
// orders of each status are.
package orders

import (
	"errors"
	"fmt"
	"reflect"

	"lapse/shared/order"
	"lapse/shared/store"
)

// row has a column for what is searched, and for what a close changes, which InnoDB then changes in place.
// The rest is JSON of the rules' own types, so that a new field is stored without a word here.
type row struct {
	id         store.ID
	customerID string
	keyHash    []byte
	createdAt  int64
	changing
}

type changing struct {
	status, closeReason, closedBy, filedAs string
	expiresAt, closedAt, dueAt, version    int64
	details                                string // JSON of details
	progress                               string // JSON of progress; empty for most orders
}

var table = &store.Table[row]{Name: "orders", Columns: []store.Column[row]{
	{Name: "id", In: func(r *row) any { return &r.id }},
	{Name: "customer_id", In: func(r *row) any { return &r.customerID }},
	{Name: "key_hash", In: func(r *row) any { return &r.keyHash }},
	{Name: "created_at", In: func(r *row) any { return &r.createdAt }},
	{Name: "status", In: func(r *row) any { return &r.status }},
	{Name: "close_reason", In: func(r *row) any { return &r.closeReason }},
	{Name: "closed_by", In: func(r *row) any { return &r.closedBy }},
	{Name: "filed_as", In: func(r *row) any { return &r.filedAs }},
	{Name: "expires_at", In: func(r *row) any { return &r.expiresAt }},
	{Name: "closed_at", In: func(r *row) any { return &r.closedAt }},
	{Name: "due_at", In: func(r *row) any { return &r.dueAt }},
	{Name: "version", In: func(r *row) any { return &r.version }},
	{Name: "details", In: func(r *row) any { return &r.details }},
	{Name: "progress", In: func(r *row) any { return &r.progress }},
}}

type details struct {
	*order.Terms
	*order.Contents
}

type progress struct {
	order.Milestones
	order.Money
	order.Notes
}

// newRow encodes the order. Details that are given are known to be as they were.
func newRow(o *order.Order, due order.Instant, knownDetails string) (row, error) {
	r := row{
		id: store.ID(o.ID), customerID: o.CustomerID, createdAt: int64(o.CreatedAt),
		status: string(o.Status), closeReason: string(o.CloseReason), closedBy: string(o.ClosedBy), filedAs: filing(o),
		expiresAt: int64(o.ExpiresAt), closedAt: int64(o.ClosedAt), dueAt: int64(due), version: int64(o.Version), details: knownDetails,
	}
	if o.Key != "" {
		r.keyHash = []byte(o.Key)
	}
	var badDetails, badProgress error
	if knownDetails == "" {
		r.details, badDetails = store.JSON(details{&o.Terms, &o.Contents})
	}
	if !isZero(&o.Milestones) || !isZero(&o.Money) || !isZero(&o.Notes) {
		r.progress, badProgress = store.JSON(progress{o.Milestones, o.Money, o.Notes})
	}
	return r, errors.Join(badDetails, badProgress)
}

func isZero[T any](value *T) bool { return reflect.ValueOf(value).Elem().IsZero() }

func (r *row) order() (*order.Order, error) {
	o := &order.Order{
		ID: string(r.id), CustomerID: r.customerID, CreatedAt: order.Instant(r.createdAt), Key: order.Key(r.keyHash),
		Status: order.Status(r.status), CloseReason: order.CloseReason(r.closeReason), ClosedBy: order.Trigger(r.closedBy),
		ExpiresAt: order.Instant(r.expiresAt), ClosedAt: order.Instant(r.closedAt),
		Version: int(r.version),
	}
	err := store.FromJSON(r.details, &details{&o.Terms, &o.Contents})
	if r.progress != "" {
		var p progress
		err = errors.Join(err, store.FromJSON(r.progress, &p))
		o.Milestones, o.Money, o.Notes = p.Milestones, p.Money, p.Notes
	}
	if err != nil {
		return nil, fmt.Errorf("order %s is damaged: %w", r.id, err)
	}
	return o, nil
}
