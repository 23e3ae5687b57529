package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/batch"
	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/deliveries"
	"lapse/shared/store/history"
)

const deliveryList = "deliveries"

type delivery struct {
	ID            string            `json:"id"`
	EventID       string            `json:"event_id"`
	OrderID       string            `json:"order_id"`
	Type          order.EventType   `json:"type" doc:"The event's."`
	EventAt       order.Instant     `json:"event_at,omitempty"`
	Reference     string            `json:"reference,omitempty" doc:"The order's."`
	CustomerID    string            `json:"customer_id,omitempty"`
	Sink          deliveries.Sink   `json:"sink" enum:"webhook,amqp"`
	Status        deliveries.Status `json:"status" enum:"pending,failed"`
	Attempts      int               `json:"attempts" doc:"Those that failed."`
	NextAttemptAt order.Instant     `json:"next_attempt_at,omitempty" doc:"During an attempt: when another consumer would take over."`
	LastError     string            `json:"last_error,omitempty"`
}

type listDeliveriesInput struct {
	Status deliveries.Status `query:"status" enum:"pending,failed" doc:"A delivery has failed once it is given up, after three days."`
	Paging
}

type deliveryPath struct {
	ID string `path:"id" doc:"The delivery's id."`
}

type discardInput struct {
	ID     string            `path:"id" doc:"The delivery's id."`
	Status deliveries.Status `query:"status" enum:"failed" doc:"Only if it has this status, else 412: someone may have sent it again."`
}

func (s *server) routeDeliveries() {
	s.route(auth.Staff, huma.Operation{
		OperationID: "listDeliveries", Method: http.MethodGet, Path: "/v1/deliveries", Tags: eventTags, Summary: "List deliveries, oldest first",
		Description: "Events on their way to the webhook or the exchange. One that has arrived is not kept.",
	}, s.listDeliveries)
	s.route(auth.Clerk, huma.Operation{
		OperationID: "resendDelivery", Method: http.MethodPost, Path: "/v1/deliveries/{id}/resend", Tags: eventTags,
		Summary: "Send a delivery again", Description: "It is tried now, and for three more days.",
	}, s.resendDelivery)
	s.route(auth.Clerk, huma.Operation{
		OperationID: "discardDelivery", Method: http.MethodDelete, Path: "/v1/deliveries/{id}", Tags: eventTags,
		Summary: "Discard a delivery", Description: "Its event stays in the feed. One that is gone already gives 204 too.",
	}, s.discardDelivery)
}

func (s *server) listDeliveries(ctx context.Context, in *listDeliveriesInput) (*reply[page[delivery]], error) {
	after, err := parseCursor(deliveryList, in.Cursor)
	if err != nil {
		return nil, err
	}
	listed, err := deliveries.List(ctx, s.Store, in.Status, after, in.Limit+1)
	if err != nil {
		return nil, err
	}
	views, err := s.deliveryViews(ctx, listed...)
	return pageOf(deliveryList, views, in.Limit, func(d *delivery) (delivery, string) { return *d, d.ID }), err
}

func (s *server) resendDelivery(ctx context.Context, in *deliveryPath) (*reply[delivery], error) {
	if !isName(in.ID) {
		return nil, order.NotFound("delivery", in.ID)
	}
	resent, err := deliveries.Resend(ctx, s.Store, in.ID)
	if err != nil {
		return nil, err
	}
	views, err := s.deliveryViews(ctx, resent)
	return &reply[delivery]{views[0]}, err
}

func (s *server) discardDelivery(ctx context.Context, in *discardInput) (*struct{}, error) {
	if !isName(in.ID) {
		return nil, order.NotFound("delivery", in.ID)
	}
	if in.Status == deliveries.Failed {
		return &struct{}{}, deliveries.DiscardFailed(ctx, s.Store, in.ID)
	}
	return &struct{}{}, deliveries.Discard(ctx, s.Store, in.ID)
}

// deliveryViews also shows a delivery whose event is damaged, since that is one that a person must see.
func (s *server) deliveryViews(ctx context.Context, listed ...deliveries.Delivery) (views []delivery, outage error) {
	keys, records := make([]order.EventKey, len(listed)), map[order.EventKey]*order.Record{}
	for i := range listed {
		keys[i] = listed[i].Event
	}
	batch.Isolate(keys, func(part []order.EventKey) error {
		found, err := history.Read(ctx, s.Store, part)
		for i := range found {
			records[found[i].EventKey] = &found[i]
		}
		return err
	}, store.Congested, func(_ order.EventKey, err error) {
		if store.Congested(err) {
			outage = err
		}
	})
	for _, d := range listed {
		view := delivery{
			ID: d.ID, EventID: d.Event.String(), OrderID: d.Event.OrderID, Sink: d.Sink, Status: d.Status(),
			Attempts: d.Attempts, NextAttemptAt: d.DueAt, LastError: d.LastError,
		}
		if record := records[d.Event]; record != nil {
			view.EventID, view.Type = record.ID(), record.Type
			view.EventAt, view.Reference, view.CustomerID = record.CreatedAt, record.Order.Reference, record.Order.CustomerID
		}
		views = append(views, view)
	}
	return views, outage
}
