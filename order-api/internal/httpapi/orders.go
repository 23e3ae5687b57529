package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
	"lapse/shared/store/orders"
)

const orderList = "orders"

var orderTags = []string{"Orders"}

// OrderPath names the order of a request.
type OrderPath struct {
	ID string `path:"id" doc:"The order's id. With the API key, also ref: and the order's reference."`
}

func (p *OrderPath) orderID() *string { return &p.ID }

// OrderVersion is an OrderPath for a request that may depend on how the order stands.
type OrderVersion struct {
	OrderPath
	IfMatch string `header:"If-Match" maxLength:"64" doc:"The version that the caller last saw. If the order has another, the reply is 412."`
}

// findOrder turns a reference in a request's path into the id, and puts that in the request's log line.
func (s *server) findOrder(ctx context.Context, input any) (err error) {
	path, named := input.(interface{ orderID() *string })
	if !named {
		return nil
	}
	const idLength = 26
	id, exchange := path.orderID(), exchangeOf(ctx)
	if reference, found := strings.CutPrefix(*id, "ref:"); found && exchange.caller.Is(auth.Staff) {
		*id, err = s.lookup.IDOf(ctx, reference)
	}
	if len(*id) == idLength { // and not something else that was pasted
		exchange.orderID = *id
	}
	return err
}

type listOrdersInput struct {
	Status           order.Status `query:"status" enum:"waiting,unpaid,closing,closed,paid,completed"`
	CustomerID       string       `query:"customer_id" maxLength:"128"`
	Reference        string       `query:"reference" maxLength:"128"`
	PaymentReference string       `query:"payment_reference" maxLength:"256" doc:"The provider's transaction number, or a payment's id."`
	SKU              string       `query:"sku" maxLength:"64" doc:"The paid and completed orders that bought this product."`
	NeedsAttention   bool         `query:"needs_attention" doc:"Whether a person has something to do."`
	CreatedAfter     string       `query:"created_after" maxLength:"64" doc:"An RFC 3339 time with its zone."`
	CreatedBefore    string       `query:"created_before" maxLength:"64" doc:"An RFC 3339 time with its zone."`
	Paging
}

func (s *server) routeOrders() {
	s.route(auth.Staff|auth.Buyer|auth.Onlooker, huma.Operation{
		OperationID: "getOrder", Method: http.MethodGet, Path: "/v1/orders/{id}", Tags: orderTags, Summary: "Get an order",
	}, s.getOrder)
	s.route(auth.Staff|auth.Customer, huma.Operation{
		OperationID: "listOrders", Method: http.MethodGet, Path: "/v1/orders", Tags: orderTags, Summary: "List orders, newest first",
		Description: "Follow next_cursor until it is null: a page may be short. A customer token lists that customer's orders.",
	}, s.listOrders)
}

func (s *server) getOrder(ctx context.Context, in *OrderPath) (*reply[order.View], error) {
	snapshot, err := s.lookup.Get(ctx, callerOf(ctx), in.ID)
	return s.orderReply(ctx, snapshot, err)
}

func (s *server) listOrders(ctx context.Context, in *listOrdersInput) (*reply[page[order.View]], error) {
	filter := orders.Filter{
		Status: in.Status, CustomerID: in.CustomerID, Reference: in.Reference, PaymentReference: in.PaymentReference, Bought: in.SKU, Limit: in.Limit,
	}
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

func (s *server) orderReply(ctx context.Context, snapshot order.Snapshot, err error) (*reply[order.View], error) {
	if err != nil {
		return nil, err
	}
	return &reply[order.View]{s.view(callerOf(ctx), snapshot)}, nil
}

func (s *server) view(caller auth.Caller, snapshot order.Snapshot) order.View {
	return viewFor(caller, snapshot.View(s.Links.URL(snapshot.ID)))
}

// viewFor leaves out what the caller may not see.
func viewFor(caller auth.Caller, view order.View) order.View {
	if !caller.Is(auth.Staff) {
		view = view.ForBuyer()
	}
	if caller.Is(auth.Link | auth.Onlooker) {
		view.CustomerEmail = ""
	}
	if caller.Is(auth.ReadOnly) {
		view.CheckoutURL = ""
	}
	return view
}
