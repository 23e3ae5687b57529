package httpapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/lifecycle"
	"lapse/shared/order"
	"lapse/shared/store"
)

const orderList = "orders"

var orderTags = []string{"Orders"}

// OrderPath names the order of a request.
type OrderPath struct {
	ID string `path:"id" doc:"The order's id."`
}

// Resolve is called by huma. It puts the id in the request's log line, unless it is something else that was pasted.
func (p *OrderPath) Resolve(ctx huma.Context) []error {
	const idLength = 26
	if len(p.ID) == idLength {
		exchangeOf(ctx.Context()).orderID = p.ID
	}
	return nil
}

type listOrdersInput struct {
	Status           order.Status `query:"status" enum:"unpaid,closing,closed,paid,completed"`
	CustomerID       string       `query:"customer_id" maxLength:"128"`
	Reference        string       `query:"reference" maxLength:"128"`
	PaymentReference string       `query:"payment_reference" maxLength:"256" doc:"The provider's transaction number, or a payment's id."`
	NeedsAttention   bool         `query:"needs_attention" doc:"Whether a refund failed."`
	CreatedAfter     string       `query:"created_after" maxLength:"64" doc:"An RFC 3339 time with its zone."`
	CreatedBefore    string       `query:"created_before" maxLength:"64" doc:"An RFC 3339 time with its zone."`
	Paging
}

func (s *server) routeOrders() {
	route(s, auth.Staff|auth.Buyer, huma.Operation{
		OperationID: "getOrder", Method: http.MethodGet, Path: "/v1/orders/{id}", Tags: orderTags, Summary: "Get an order",
	}, s.getOrder)
	route(s, auth.Staff|auth.Customer, huma.Operation{
		OperationID: "listOrders", Method: http.MethodGet, Path: "/v1/orders", Tags: orderTags, Summary: "List orders, newest first",
		Description: "Follow next_cursor until it is null: a page may be short. A customer token lists that customer's orders.",
	}, s.listOrders)
}

func (s *server) getOrder(ctx context.Context, in *OrderPath) (*reply[order.View], error) {
	snapshot, err := s.lookup.Get(ctx, callerOf(ctx), in.ID)
	return s.orderReply(ctx, snapshot, err)
}

func (s *server) listOrders(ctx context.Context, in *listOrdersInput) (*reply[page[order.View]], error) {
	filter := store.Filter{Status: in.Status, CustomerID: in.CustomerID, Reference: in.Reference, PaymentReference: in.PaymentReference, Limit: in.Limit}
	var badAfter, badBefore, badCursor error
	filter.CreatedAfter, badAfter = parseInstant("created_after", in.CreatedAfter)
	filter.CreatedBefore, badBefore = parseInstant("created_before", in.CreatedBefore)
	filter.BeforeID, badCursor = parseCursor(orderList, in.Cursor)
	if err := cmp.Or(badAfter, badBefore, badCursor); err != nil {
		return nil, err
	}
	exchange := exchangeOf(ctx)
	if exchange.request.URL.Query().Get("needs_attention") != "" {
		filter.NeedsAttention = &in.NeedsAttention
	}
	if own := exchange.caller.CustomerID; exchange.caller.Is(auth.Customer) {
		if cmp.Or(in.CustomerID, own) != own {
			return newPage[order.View](orderList, nil, ""), nil
		}
		filter.CustomerID = own
	}
	snapshots, last, err := s.lookup.List(ctx, filter)
	views := make([]order.View, len(snapshots))
	for i, snapshot := range snapshots {
		views[i] = s.view(exchange.caller, snapshot)
	}
	return newPage(orderList, views, last), err
}

func (s *server) orderReply(ctx context.Context, snapshot lifecycle.Snapshot, err error) (*reply[order.View], error) {
	if err != nil {
		return nil, err
	}
	return &reply[order.View]{s.view(callerOf(ctx), snapshot)}, nil
}

func (s *server) view(caller auth.Caller, snapshot lifecycle.Snapshot) order.View {
	return viewFor(caller, snapshot.View(snapshot.Now, s.Links.URL(snapshot.ID)))
}

func viewFor(caller auth.Caller, view order.View) order.View {
	if caller.Is(auth.Staff) {
		return view
	}
	return view.ForBuyer()
}
