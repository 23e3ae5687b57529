package simulator

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"lapse/shared/order"
)

// Gateway is a shop's own payment service.
type Gateway struct {
	core
	secret string
}

// NewGateway starts a Gateway.
func NewGateway(owner Owner) *Gateway {
	g := &Gateway{secret: rand.Text()}
	g.callback = g.notify
	mux := http.NewServeMux()
	mux.Handle("PUT /payments/{id}", g.endpoint(g.create))
	mux.Handle("GET /payments/{id}", g.endpoint(known(gatewayStatus)))
	mux.Handle("POST /payments/{id}/close", g.endpoint(known(gatewayClose)))
	mux.Handle("PUT /payments/{id}/refund", g.endpoint(known(g.giveBack)))
	g.start(owner, "gateway", mux)
	return g
}

// Env implements Simulator.
func (g *Gateway) Env() map[string]string {
	return map[string]string{"LAPSE_GATEWAY_URL": g.url, "LAPSE_GATEWAY_SECRET": g.secret}
}

// Open is the shop opening a payment itself. It never expires.
func (g *Gateway) Open(id string, amount int64, currency string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.find(id) == nil {
		g.add(payment{id: id, state: order.VerdictOpen, amount: amount, currency: currency})
	}
}

type gatewayRequest struct {
	id          string
	payment     *payment
	OrderID     string    `json:"order_id"`
	Amount      int64     `json:"amount"`
	Currency    string    `json:"currency"`
	Description string    `json:"description"`
	ExpiresAt   time.Time `json:"expires_at"`
	Attempt     int       `json:"attempt"`
}

func gatewayError(status int, text string) reply { return reply{status, object{"error": text}} }

func (g *Gateway) endpoint(serve func(gatewayRequest) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := gatewayRequest{id: r.PathValue("id")}
		switch {
		case r.Header.Get("Authorization") != "Bearer "+g.secret:
			gatewayError(http.StatusUnauthorized, "wrong bearer token").write(w)
		case r.Method == http.MethodPut && json.NewDecoder(r.Body).Decode(&request) != nil:
			gatewayError(http.StatusBadRequest, "not JSON").write(w)
		default:
			g.locked(func() reply {
				request.payment = g.find(request.id)
				return serve(request)
			}).write(w)
		}
	}
}

func known(serve func(gatewayRequest) reply) func(gatewayRequest) reply {
	return func(r gatewayRequest) reply {
		if r.payment == nil {
			return gatewayError(http.StatusNotFound, "unknown payment")
		}
		return serve(r)
	}
}

func (g *Gateway) create(r gatewayRequest) reply {
	switch {
	case r.OrderID == "" || r.Amount <= 0 || len(r.Currency) != 3 || r.Description == "" || r.ExpiresAt.IsZero():
		return gatewayError(http.StatusUnprocessableEntity, "a field is missing")
	case r.payment == nil:
		g.add(payment{id: r.id, state: order.VerdictOpen, amount: r.Amount, currency: r.Currency, description: r.Description, expiresAt: r.ExpiresAt})
	case r.payment.amount != r.Amount || r.payment.currency != r.Currency:
		return gatewayError(http.StatusConflict, "opened with another amount")
	}
	return reply{http.StatusOK, object{"url": g.url + "/pay/" + r.id}}
}

func gatewayStatus(r gatewayRequest) reply {
	p := r.payment
	return reply{http.StatusOK, object{"state": p.state, "amount": p.charged(), "currency": p.currency, "reference": p.number}}
}

func gatewayClose(r gatewayRequest) reply {
	if r.payment.state == order.VerdictOpen {
		r.payment.state = order.VerdictClosed
	}
	return gatewayStatus(r)
}

func (g *Gateway) giveBack(r gatewayRequest) reply {
	key := strconv.Itoa(r.Attempt)
	if made := r.payment.refunds; len(made) > 0 && made[len(made)-1].outcome != order.RefundFailed {
		key = made[len(made)-1].key // a new attempt counts only after a failure
	}
	made, err := g.refund(r.payment, key, r.Amount)
	if err != nil {
		return gatewayError(http.StatusConflict, err.Error())
	}
	return reply{http.StatusOK, object{"state": made.outcome}}
}

func (g *Gateway) notify(p *payment, _ time.Time) Callback {
	return Callback{
		Header: http.Header{"Authorization": {"Bearer " + g.secret}, "Content-Type": {"application/json"}},
		Body:   must(json.Marshal(object{"payment_id": p.id})),
	}
}
