package httpapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
	"lapse/shared/store/feed"
	"lapse/shared/store/history"
)

var eventTags = []string{"Events"}

type listEventsInput struct {
	OrderID string `query:"order_id" maxLength:"132" doc:"Only this order's events. It may be ref: and the order's reference."`
	Cursor  string `query:"cursor" maxLength:"200" doc:"The next_cursor of the previous page. Without it, the feed starts at its oldest event."`
	Limit   int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

func (listEventsInput) paged() {}

func (in *listEventsInput) orderID() *string { return &in.OrderID }

type eventPage struct {
	Data       []order.EventView `json:"data"`
	NextCursor string            `json:"next_cursor" doc:"Comes on the last page too: keep it, and ask again later."`
}

type statsInput struct {
	Minutes int `query:"minutes" minimum:"1" maximum:"10080" default:"60" doc:"How far back."`
}

type stats struct {
	Now  order.Instant `json:"now"`
	Data []feed.Minute `json:"data" doc:"Oldest first, without the minutes in which nothing happened."`
}

func (s *server) routeEvents() {
	s.route(auth.Staff, huma.Operation{
		OperationID: "listEvents", Method: http.MethodGet, Path: "/v1/events", Tags: eventTags, Summary: "Read events, oldest first",
		Description: "A reader that follows the cursor sees every event once, and each order's events in their sequence. " +
			"A page of large events is shorter than limit. After a restore from a backup, a newer cursor gets 409 cursor_rewound.",
	}, s.listEvents)
	s.route(auth.Staff, huma.Operation{
		OperationID: "getStats", Method: http.MethodGet, Path: "/v1/stats", Tags: eventTags, Summary: "Count orders by the minute",
	}, s.getStats)
}

func (s *server) listEvents(ctx context.Context, in *listEventsInput) (*reply[eventPage], error) {
	list := "events" + in.OrderID
	after, err := parseFeedCursor(list, in.Cursor)
	if err != nil {
		return nil, err
	}
	var records []order.Record
	if in.OrderID == "" {
		records, after, err = s.feed(ctx, after, in.Limit)
	} else {
		records, after, err = s.history(ctx, in.OrderID, after, in.Limit)
	}
	if rewound, is := errors.AsType[feed.RewoundError](err); is {
		problem := newProblem(codeCursorRewound, "the cursor is from after the backup that this database was restored from, or from another database: "+
			"some events that you have read are undone. Go on with resume_cursor")
		problem.Field, problem.ResumeCursor = "cursor", newFeedCursor(list, rewound.Resume)
		return nil, problem
	}
	body := eventPage{make([]order.EventView, len(records)), newFeedCursor(list, after)}
	caller := callerOf(ctx)
	for i := range records {
		body.Data[i] = records[i].View(s.Links.URL(records[i].OrderID))
		body.Data[i].Data = viewFor(caller, body.Data[i].Data)
	}
	return &reply[eventPage]{body}, err
}

func (s *server) feed(ctx context.Context, after feed.Cursor, limit int) (records []order.Record, next feed.Cursor, err error) {
	found, err := feed.Follow(ctx, s.Store, after, limit)
	if err == nil {
		records, err = found.Events(ctx, s.Store)
	}
	return records, found.Next, err
}

// history is one order's feed, in which an event's position is its sequence, and its stamp is its time.
// A reader of a history that was rewound starts it again.
func (s *server) history(ctx context.Context, orderID string, after feed.Cursor, limit int) (records []order.Record, next feed.Cursor, err error) {
	snapshot, err := s.lookup.Get(ctx, callerOf(ctx), orderID)
	if refusal, known := errors.AsType[*order.Error](err); known && refusal.Code == order.CodeNotFound {
		return nil, after, nil
	}
	if err != nil {
		return nil, after, err
	}
	if after.Position > int64(snapshot.Version) {
		return nil, after, feed.RewoundError{}
	}
	if after.Stamp != 0 {
		last, err := history.ReadOf(ctx, s.Store, snapshot.Order, []order.EventKey{{OrderID: orderID, Sequence: int(after.Position)}})
		if err != nil {
			return nil, after, err
		}
		if len(last) > 0 && last[0].CreatedAt != after.Stamp {
			return nil, after, feed.RewoundError{}
		}
	}
	var keys []order.EventKey
	for sequence := int(after.Position) + 1; sequence <= snapshot.Version && len(keys) < limit; sequence++ {
		keys = append(keys, order.EventKey{OrderID: orderID, Sequence: sequence})
	}
	records, err = history.ReadOf(ctx, s.Store, snapshot.Order, keys)
	if n := len(records); n > 0 {
		after = feed.Cursor{Position: int64(records[n-1].Sequence), Stamp: records[n-1].CreatedAt}
	}
	return records, after, err
}

func (s *server) getStats(ctx context.Context, in *statsInput) (*reply[stats], error) {
	now := s.Store.Clock()
	minutes, err := feed.Minutes(ctx, s.Store, order.InstantOf(now.Truncate(time.Minute).Add(-time.Duration(in.Minutes-1)*time.Minute)))
	return &reply[stats]{stats{order.InstantOf(now), append([]feed.Minute{}, minutes...)}}, err
}
