package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
	"lapse/shared/store"
)

const deliveryList = "deliveries"

type delivery struct {
	ID            string               `json:"id"`
	EventID       string               `json:"event_id"`
	OrderID       string               `json:"order_id"`
	Type          order.EventType      `json:"type" doc:"The event's."`
	Sink          store.Sink           `json:"sink" enum:"webhook,amqp"`
	Status        store.DeliveryStatus `json:"status" enum:"pending,failed"`
	Attempts      int                  `json:"attempts" doc:"Those that failed."`
	NextAttemptAt order.Instant        `json:"next_attempt_at,omitempty" doc:"During an attempt: when another consumer would take over."`
	LastError     string               `json:"last_error,omitempty"`
}

type listDeliveriesInput struct {
	Status store.DeliveryStatus `query:"status" enum:"pending,failed" doc:"A delivery has failed once it is given up, after three days."`
	Paging
}

type deliveryPath struct {
	ID string `path:"id" doc:"The delivery's id."`
}

func (s *server) routeDeliveries() {
	route(s, auth.Staff, huma.Operation{
		OperationID: "listDeliveries", Method: http.MethodGet, Path: "/v1/deliveries", Tags: eventTags, Summary: "List deliveries, oldest first",
		Description: "Events on their way to the webhook or the exchange. One that has arrived is not kept.",
	}, s.listDeliveries)
	route(s, auth.Staff, huma.Operation{
		OperationID: "resendDelivery", Method: http.MethodPost, Path: "/v1/deliveries/{id}/resend", Tags: eventTags,
		Summary: "Send a delivery again", Description: "It is tried now, and for three more days.",
	}, s.resendDelivery)
	route(s, auth.Staff, huma.Operation{
		OperationID: "discardDelivery", Method: http.MethodDelete, Path: "/v1/deliveries/{id}", Tags: eventTags,
		Summary: "Discard a delivery", Description: "Its event stays in the feed. One that is gone already gives 204 too.",
	}, s.discardDelivery)
}

func (s *server) listDeliveries(ctx context.Context, in *listDeliveriesInput) (*reply[page[delivery]], error) {
	after, err := parseCursor(deliveryList, in.Cursor)
	if err != nil {
		return nil, err
	}
	listed, err := s.store.Deliveries(ctx, in.Status, after, in.Limit+1)
	return pageOf(deliveryList, listed, in.Limit, func(d *store.ListedDelivery) (delivery, string) { return deliveryView(d), d.ID }), err
}

func (s *server) resendDelivery(ctx context.Context, in *deliveryPath) (*reply[delivery], error) {
	if !isName(in.ID) {
		return nil, order.NotFound("delivery", in.ID)
	}
	resent, err := s.store.ResendDelivery(ctx, in.ID)
	return &reply[delivery]{deliveryView(&resent)}, err
}

func (s *server) discardDelivery(ctx context.Context, in *deliveryPath) (*struct{}, error) {
	if !isName(in.ID) {
		return nil, order.NotFound("delivery", in.ID)
	}
	return &struct{}{}, s.store.DiscardDelivery(ctx, in.ID)
}

func deliveryView(d *store.ListedDelivery) delivery {
	return delivery{
		ID: d.ID, EventID: d.Event.ID(), OrderID: d.Event.OrderID, Type: d.Type, Sink: d.Sink, Status: d.Status(),
		Attempts: d.Attempts, NextAttemptAt: d.DueAt, LastError: d.LastError,
	}
}
