package store

import (
	"context"
	"math"

	"gorm.io/gorm"

	"lapse/shared/order"
)

// Record is an event with the terms of its order: all that its view needs.
type Record struct {
	order.Event
	Terms *order.Terms
}

// Events returns events in the order of their keys, without those that retention has removed.
func (s *Store) Events(ctx context.Context, keys []order.EventKey) ([]Record, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	ids, first, last := orderIDsOf(keys), math.MaxInt, 0
	for _, key := range keys {
		first, last = min(first, key.Sequence), max(last, key.Sequence)
	}
	var rows []eventRow
	err := s.read(ctx, func(db *gorm.DB) error {
		return s.table(db, "events", Primary).Where("order_id IN ? AND sequence BETWEEN ? AND ?", ids, first, last).Find(&rows).Error
	})
	if err != nil {
		return nil, err
	}
	byKey := make(map[order.EventKey]*eventRow, len(rows))
	for i := range rows {
		byKey[order.EventKey{OrderID: rows[i].OrderID, Sequence: rows[i].Sequence}] = &rows[i]
	}
	orders, _, err := s.Orders(ctx, ids...)
	if err != nil {
		return nil, err
	}
	terms := make(map[string]*order.Terms, len(orders))
	for _, o := range orders {
		terms[o.ID] = &o.Terms
	}
	records := make([]Record, 0, len(keys))
	for _, key := range keys {
		if byKey[key] == nil || terms[key.OrderID] == nil {
			continue
		}
		event, err := byKey[key].event()
		if err != nil {
			return nil, err
		}
		records = append(records, Record{event, terms[key.OrderID]})
	}
	return records, nil
}

func orderIDsOf(keys []order.EventKey) []string {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = key.OrderID
	}
	return ids
}
