package simulator

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"lapse/shared/order"
)

// Stripe is Stripe's API, for Checkout Sessions and refunds.
type Stripe struct {
	core
	key, webhookSecret string
	sessions           []*stripeSession // oldest first
	byNumber           map[string]*stripeSession
	replies            map[string]savedReply // by idempotency key
}

type stripeSession struct {
	*payment
	metadata       map[string]string
	delayed        bool // completed with a method that settles later
	refundMetadata map[string]map[string]string
}

type savedReply struct {
	reply
	request string
	savedAt time.Time
}

// NewStripe starts a Stripe.
func NewStripe(owner Owner) *Stripe {
	s := &Stripe{
		key: "sk_test_" + rand.Text(), webhookSecret: "whsec_" + rand.Text(),
		byNumber: map[string]*stripeSession{}, replies: map[string]savedReply{},
	}
	s.callback = s.notify
	mux := http.NewServeMux()
	mux.Handle("POST /v1/checkout/sessions", s.endpoint(s.create))
	mux.Handle("GET /v1/checkout/sessions", s.endpoint(s.list))
	mux.Handle("GET /v1/checkout/sessions/{id}", s.endpoint(s.onSession(s.retrieve)))
	mux.Handle("POST /v1/checkout/sessions/{id}/expire", s.endpoint(s.onSession(s.expire)))
	mux.Handle("POST /v1/refunds", s.endpoint(s.onSession(s.giveBack)))
	mux.Handle("GET /v1/refunds", s.endpoint(s.onSession(listRefunds)))
	s.start(owner, "stripe", mux)
	return s
}

// Env implements Simulator.
func (s *Stripe) Env() map[string]string {
	return map[string]string{"LAPSE_STRIPE_URL": s.url, "LAPSE_STRIPE_SECRET_KEY": s.key, "LAPSE_STRIPE_WEBHOOK_SECRET": s.webhookSecret}
}

// PayLater is the buyer completing the session with a method that settles later, such as a bank debit.
func (s *Stripe) PayLater(id string) error {
	return s.change(id, func(p *payment) error {
		err := s.payable(p)
		if err == nil {
			p.state, s.byNumber[p.number].delayed = order.VerdictSettling, true
		}
		return err
	})
}

// Settle ends what PayLater began.
func (s *Stripe) Settle(id string, succeeds bool) error {
	return s.change(id, func(p *payment) error {
		switch {
		case p.state != order.VerdictSettling:
			return fmt.Errorf("the payment %s is %s, not settling", id, p.state)
		case succeeds:
			p.state, p.taken = order.VerdictPaid, p.amount
		default:
			p.state = order.VerdictClosed
		}
		return nil
	})
}

// RefundByHand is a person refunding an amount in the Dashboard.
func (s *Stripe) RefundByHand(id string, amount int64) error {
	return s.change(id, func(p *payment) error {
		_, err := s.refund(p, "re_"+rand.Text(), amount)
		return err
	})
}

// Sessions counts the sessions, of which a payment should have one.
func (s *Stripe) Sessions() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sessions)
}

// Sign makes a genuine callback of any event.
func (s *Stripe) Sign(event []byte, sent time.Time) Callback {
	mac := hmac.New(sha256.New, []byte(s.webhookSecret))
	mac.Write(fmt.Appendf(nil, "%d.%s", sent.Unix(), event))
	// While a secret is being replaced there is a signature for each.
	signature := fmt.Sprintf("t=%d,v1=%064x,v1=%x", sent.Unix(), 0, mac.Sum(nil))
	return Callback{Header: http.Header{"Stripe-Signature": {signature}, "Content-Type": {"application/json"}}, Body: event}
}

func stripeError(status int, kind, code, message string) reply {
	return reply{status, object{"error": object{"type": kind, "code": code, "message": message}}}
}

func stripeInvalid(code, message string) reply {
	return stripeError(http.StatusBadRequest, "invalid_request_error", code, message)
}

func (s *Stripe) endpoint(serve func(*http.Request) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch authorization := r.Header.Get("Authorization"); {
		case authorization != "Bearer "+s.key:
			stripeError(http.StatusUnauthorized, "invalid_request_error", "", "Invalid API Key provided: "+authorization).write(w)
		case r.ParseForm() != nil:
			stripeInvalid("", "Not a form.").write(w)
		default:
			s.locked(func() reply { return s.once(r, serve) }).write(w)
		}
	}
}

// once replays the first reply to an idempotency key, however stale, for a day.
func (s *Stripe) once(r *http.Request, serve func(*http.Request) reply) reply {
	key, request := r.Header.Get("Idempotency-Key"), r.URL.Path+"?"+r.Form.Encode()
	if saved, ok := s.replies[key]; ok && s.now().Sub(saved.savedAt) < 24*time.Hour {
		if saved.request != request {
			return stripeError(http.StatusBadRequest, "idempotency_error", "", "The key was first used with other parameters.")
		}
		return saved.reply
	}
	answer := serve(r)
	if key != "" && answer.status == http.StatusOK {
		s.replies[key] = savedReply{answer, request, s.now()}
	}
	return answer
}

// notify uses an API version that the SDK would refuse: an endpoint has whichever its owner chose.
func (s *Stripe) notify(p *payment, sent time.Time) Callback {
	s.mu.Lock()
	session := *s.byNumber[p.number]
	session.payment = p
	kind, subject := session.event(), s.show(&session, false)
	if len(p.refunds) > 0 {
		kind, subject = "refund.updated", session.showRefund(p.refunds[len(p.refunds)-1])
	}
	s.mu.Unlock()
	return s.Sign(must(json.Marshal(object{
		"id": "evt_" + rand.Text(), "object": "event", "api_version": "2022-11-15", "created": sent.Unix(),
		"livemode": false, "type": kind, "data": object{"object": subject},
	})), sent)
}

func (s *stripeSession) event() string {
	switch {
	case s.delayed && s.state == order.VerdictPaid:
		return "checkout.session.async_payment_succeeded"
	case s.delayed && s.state == order.VerdictClosed:
		return "checkout.session.async_payment_failed"
	case s.state == order.VerdictClosed:
		return "checkout.session.expired"
	default:
		return "checkout.session.completed"
	}
}
