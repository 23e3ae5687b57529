package httpapi

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/skip2/go-qrcode"

	"lapse/order-api/internal/auth"
	"lapse/shared/order"
)

const (
	// maxCallbackBytes is larger than other bodies' limit, since an account may also be sent events that are not Lapse's.
	maxCallbackBytes = 128 << 10
	qrPixelsPerDot   = -8 // negative, for go-qrcode, means a size for each dot
)

type paymentChoice struct {
	Provider  string `json:"provider,omitempty" example:"stripe" maxLength:"64" doc:"One of those in GET /v1/providers. Required, unless the order's total is 0."`
	Method    string `json:"method,omitempty" maxLength:"64" doc:"Default: the provider's first."`
	ReturnURL string `json:"return_url,omitempty" maxLength:"2000" doc:"Where the provider sends the buyer afterwards. Default: the checkout page, by a link that only shows the order."`
	OpenID    string `json:"openid,omitempty" maxLength:"128" doc:"The buyer's id at WeChat, for jsapi and miniprogram."`
	ClientIP  string `json:"client_ip,omitempty" maxLength:"64" doc:"The buyer's address, for WeChat's h5. Default: the caller's."`
}

type payInput struct {
	OrderPath
	Body *paymentChoice
}

type openPayment struct {
	ID        string        `json:"id" doc:"Empty for a total of 0, like provider and method."`
	Provider  string        `json:"provider"`
	Method    string        `json:"method"`
	Paid      bool          `json:"paid,omitempty" doc:"The total was 0, and the order is now paid."`
	ExpiresAt order.Instant `json:"expires_at" doc:"When the link ends at the provider. Ask again then. The order may close sooner."`
	order.Link
	QRImage string `json:"qr_image,omitempty" doc:"qr as a PNG, in a data: URL."`
}

type providerView struct {
	Name       string   `json:"name"`
	Methods    []string `json:"methods" doc:"The first is the default."`
	Currencies []string `json:"currencies,omitempty" doc:"Absent if it takes all."`
}

type callbackInput struct {
	Provider string `path:"provider"`
	RawBody  []byte `contentType:"*/*"`
}

type callbackOutput struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (s *server) routePayments() {
	tags := []string{"Payments"}
	s.route(auth.Admin|auth.Buyer, huma.Operation{
		OperationID: "payOrder", Method: http.MethodPost, Path: "/v1/orders/{id}/pay", Tags: tags, Summary: "Open a payment",
		Description: "Asking again returns the open payment. Another method, or a link that has ended, closes and replaces it. " +
			"For a total of 0, an empty body makes the order paid.",
	}, s.pay)
	s.route(auth.Clerk|auth.Buyer|auth.Onlooker, huma.Operation{
		OperationID: "refreshOrder", Method: http.MethodPost, Path: "/v1/orders/{id}/refresh", Tags: tags, Summary: "Ask whether the buyer has paid",
		Description: "For when the buyer comes back from paying. It returns the order, as it stood if the provider gives no answer.",
	}, s.refresh)
	s.route(auth.Staff|auth.Buyer, huma.Operation{
		OperationID: "listProviders", Method: http.MethodGet, Path: "/v1/providers", Tags: tags, Summary: "List the ways to pay",
	}, s.listProviders)
	s.route(anyone, huma.Operation{
		OperationID: "takeCallback", Method: http.MethodPost, Path: "/v1/callbacks/{provider}", Tags: tags, Summary: "Take a provider's callback",
		Description: "Authenticated by the provider's own scheme, and answered after the commit.", MaxBodyBytes: maxCallbackBytes,
		Responses: map[string]*huma.Response{"200": {Description: "The receipt", Content: map[string]*huma.MediaType{"text/plain": {}}}},
	}, s.callback)
}

func (s *server) pay(ctx context.Context, in *payInput) (*reply[openPayment], error) {
	exchange, choice := exchangeOf(ctx), in.Body
	if choice == nil || choice.Provider == "" {
		paid, err := s.Orders.Do(ctx, exchange.caller.Change(in.ID, refusing((*order.Order).PayNothing)))
		return &reply[openPayment]{openPayment{Paid: true, ExpiresAt: paid.Now}}, err
	}
	returnURL := cmp.Or(choice.ReturnURL, s.Links.ReturnURL(url.PathEscape(in.ID)))
	if err := checkWebURL("return_url", returnURL); err != nil {
		return nil, err
	}
	if _, err := netip.ParseAddr(choice.ClientIP); err != nil && choice.ClientIP != "" {
		return nil, order.Invalid("client_ip", "must be an IP address")
	}
	payment, err := s.cashier.Pay(ctx, exchange.caller, in.ID, order.Checkout{
		Provider: choice.Provider, Method: choice.Method, ReturnURL: returnURL, OpenID: choice.OpenID,
		ClientIP: cmp.Or(choice.ClientIP, clientIP(exchange.request)),
	})
	if err != nil {
		return nil, err
	}
	opened := openPayment{
		ID: payment.ID, Provider: payment.Provider, Method: payment.Method, Link: payment.Link,
		ExpiresAt: min(payment.ExpiresAt, cmp.Or(payment.LinkExpiresAt, payment.ExpiresAt)),
	}
	if payment.Link.QR != "" {
		image, err := qrcode.Encode(payment.Link.QR, qrcode.Medium, qrPixelsPerDot)
		if err != nil {
			return nil, err
		}
		opened.QRImage = "data:image/png;base64," + base64.StdEncoding.EncodeToString(image)
	}
	return &reply[openPayment]{opened}, nil
}

func (s *server) refresh(ctx context.Context, in *OrderPath) (*reply[order.View], error) {
	snapshot, err := s.cashier.Refresh(ctx, callerOf(ctx), in.ID)
	return s.orderReply(ctx, snapshot, err)
}

// clientIP believes X-Forwarded-For: the address only goes to the provider, which compares it with the buyer's.
func clientIP(r *http.Request) string {
	forwarded, _, _ := strings.Cut(r.Header.Get("X-Forwarded-For"), ",")
	if address, err := netip.ParseAddr(strings.TrimSpace(forwarded)); err == nil && address.Zone() == "" {
		return address.String()
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // the server made it
	return peer.Addr().String()
}

func (s *server) listProviders(context.Context, *struct{}) (*reply[page[providerView]], error) {
	var views []providerView
	for _, name := range s.Orders.ProviderNames() {
		terms := s.Orders.Provider(name).Terms()
		views = append(views, providerView{name, terms.Methods, terms.Currencies})
	}
	return newPage("providers", views, ""), nil
}

func (s *server) callback(ctx context.Context, in *callbackInput) (*callbackOutput, error) {
	receipt, err := s.cashier.Callback(ctx, in.Provider, exchangeOf(ctx).request.Header, in.RawBody)
	return &callbackOutput{"text/plain; charset=utf-8", []byte(receipt)}, err
}
