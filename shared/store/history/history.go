// Package history keeps each order's events, and the contents that it had before they were edited. It does not
// store the events that an order implies.
package history

import (
	"context"
	"fmt"
	"math"
	"slices"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/orders"
)

type eventRow struct {
	OrderID  store.ID
	Sequence int
	Type     order.EventType
	Data     string // JSON of order.Event
}

func (eventRow) TableName() string { return "events" }

func (r *eventRow) key() order.EventKey {
	return order.EventKey{OrderID: string(r.OrderID), Sequence: r.Sequence}
}

type revisionRow struct {
	OrderID      store.ID
	UntilVersion int
	Contents     string // JSON of order.Contents
}

func (revisionRow) TableName() string { return "revisions" }

// Save stores the events and revisions that came with the changes.
func Save(tx *store.Tx, changes []orders.Change, events []order.Event, revisions []order.Revision) (err error) {
	changed := make(map[string]*order.Order, len(changes))
	var stored []order.Event
	for _, change := range changes {
		changed[change.After.ID] = change.After
		// Once an order moves on, it no longer implies the event that was its latest.
		if before := change.Before; before != nil {
			event, was := before.ImpliedEvent(before.Version)
			if _, still := change.After.ImpliedEvent(before.Version); was && !still {
				stored = append(stored, event)
			}
		}
	}
	for i := range events {
		if _, implied := changed[events[i].OrderID].ImpliedEvent(events[i].Sequence); !implied {
			stored = append(stored, events[i])
		}
	}
	eventRows, revisionRows := make([]eventRow, len(stored)), make([]revisionRow, len(revisions))
	for i, event := range stored {
		eventRows[i] = eventRow{OrderID: store.ID(event.OrderID), Sequence: event.Sequence, Type: event.Type}
		if eventRows[i].Data, err = store.JSON(event); err != nil {
			return err
		}
	}
	for i, revision := range revisions {
		revisionRows[i] = revisionRow{OrderID: store.ID(revision.OrderID), UntilVersion: revision.Until}
		if revisionRows[i].Contents, err = store.JSON(revision.Contents); err != nil {
			return err
		}
	}
	if err := store.Insert(tx.DB, eventRows); err != nil {
		return err
	}
	return store.Insert(tx.DB, revisionRows)
}

// Remove deletes the history of orders.
func Remove(tx *store.Tx, orderIDs []string) error {
	if err := tx.Remove("events", "order_id", store.IDs(orderIDs)); err != nil {
		return err
	}
	return tx.Remove("revisions", "order_id", store.IDs(orderIDs))
}

// Read returns events in the order of their keys, without those that retention has removed.
func Read(ctx context.Context, s *store.Store, keys []order.EventKey) ([]order.Record, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	// The orders come first: whatever one does not imply as it is read has been stored by then.
	byID, err := orders.UpTo(ctx, s, math.MaxInt32, OrderIDs(keys))
	if err != nil {
		return nil, err
	}
	return readOf(ctx, s, keys, byID)
}

// ReadOf is ReadFirst for the events of an order that has been read.
func ReadOf(ctx context.Context, s *store.Store, o *order.Order, keys []order.EventKey) (records []order.Record, err error) {
	if len(keys) > surelyFit {
		records, _, err = ReadFirst(ctx, s, keys)
		return records, err
	}
	return readOf(ctx, s, keys, map[string]*order.Order{o.ID: o})
}

// readOf is Read once the keys' orders have been read.
func readOf(ctx context.Context, s *store.Store, keys []order.EventKey, byID map[string]*order.Order) ([]order.Record, error) {
	records := make([]order.Record, 0, len(keys))
	var stored []order.EventKey
	for _, key := range keys {
		if o := byID[key.OrderID]; o != nil {
			event, implied := o.ImpliedEvent(key.Sequence)
			if event.EventKey = key; !implied {
				stored = append(stored, key)
			}
			records = append(records, order.Record{Event: event, Order: o, Contents: &o.Contents})
		}
	}
	rows, err := readRows(ctx, s, "data", stored)
	if err != nil {
		return nil, err
	}
	for i := range records {
		if row := rows[records[i].EventKey]; row != nil {
			if err := store.FromJSON(row.Data, &records[i].Event); err != nil {
				return nil, fmt.Errorf("event %s is damaged: %w", row.key(), err)
			}
		}
	}
	records = slices.DeleteFunc(records, func(r order.Record) bool { return r.Type == "" })
	return records, readContents(ctx, s, records)
}

// OfTypes returns those of the keys whose events have one of the types, without reading their orders.
func OfTypes(ctx context.Context, s *store.Store, keys []order.EventKey, types []order.EventType) ([]order.EventKey, error) {
	rows, err := readRows(ctx, s, "''", slices.DeleteFunc(slices.Clone(keys), func(key order.EventKey) bool { return key.Sequence == 1 }))
	return slices.DeleteFunc(slices.Clone(keys), func(key order.EventKey) bool {
		kind := order.EventClosed // the only implied event but the first
		if row := rows[key]; row != nil {
			kind = row.Type
		} else if key.Sequence == 1 {
			kind = order.EventCreated
		}
		return !slices.Contains(types, kind)
	}), err
}

// readRows takes an expression for Data.
func readRows(ctx context.Context, s *store.Store, data string, keys []order.EventKey) (map[order.EventKey]*eventRow, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	first, last := math.MaxInt, 0
	for _, key := range keys {
		first, last = min(first, key.Sequence), max(last, key.Sequence)
	}
	byKey := make(map[order.EventKey]*eventRow, len(keys))
	return byKey, s.Read(ctx, func(db store.Conn) error {
		var row eventRow
		return db.Run(store.Query{
			SQL: store.Select(db.From("events", store.Primary), "order_id, sequence, type, "+data).
				Where("order_id IN ? AND sequence BETWEEN ? AND ?", store.IDs(OrderIDs(keys)), first, last),
			Scan: store.EachRow(func() { byKey[row.key()] = new(row) }, &row.OrderID, &row.Sequence, (*string)(&row.Type), &row.Data),
		})
	})
}

// readContents gives the records from before an edit the contents that they had.
func readContents(ctx context.Context, s *store.Store, records []order.Record) error {
	for chunk := range slices.Chunk(outdated(records), 100) {
		var args []any
		for _, r := range chunk {
			args = append(args, r.OrderID, r.Sequence, store.ID(r.OrderID), r.Sequence)
		}
		var rows []struct {
			OrderID  string
			Sequence int
			Contents string
		}
		err := s.Read(ctx, func(db store.Conn) error {
			one := "SELECT ? AS order_id, ? AS sequence, (SELECT contents FROM " + db.Hinted("revisions", store.Primary) +
				" WHERE order_id = ? AND until_version > ? ORDER BY until_version LIMIT 1) AS contents"
			return db.Raw(store.UnionOf(one, len(chunk)), args...).Scan(&rows).Error
		})
		if err != nil {
			return err
		}
		for _, row := range rows {
			r := chunk[slices.IndexFunc(chunk, func(r *order.Record) bool { return r.OrderID == row.OrderID && r.Sequence == row.Sequence })]
			r.Contents = &order.Contents{}
			if err := store.FromJSON(row.Contents, r.Contents); err != nil {
				return fmt.Errorf("the contents of event %s are damaged: %w", r.EventKey, err)
			}
		}
	}
	return nil
}

func outdated(records []order.Record) (before []*order.Record) {
	for i := range records {
		if records[i].Sequence < records[i].Order.RevisedIn {
			before = append(before, &records[i])
		}
	}
	return before
}

// OrderIDs lists the orders of events, each once.
func OrderIDs(keys []order.EventKey) []string {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = key.OrderID
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
