package order

import (
	"fmt"
	"slices"
)

// MaxRefunds bounds the refunds that a shop may start for one order.
const MaxRefunds = 200

// RefundRequest is what the shop asks to give back. Its JSON is only ever hashed.
type RefundRequest struct {
	Amount    *int64 `json:"a,omitempty"` // nil: the price of the lines, else all that is left
	Lines     []Line `json:"l,omitempty"`
	Restock   bool   `json:"s,omitempty"`
	Reason    string `json:"w,omitempty"`
	PaymentID string `json:"p,omitempty"`
	External  bool   `json:"x,omitempty"`
	Reference string `json:"r,omitempty"`

	Key         string `json:"-"`
	Fingerprint string `json:"-"`
	Version     int    `json:"-"` // that the order must have, unless this is a repeat
}

// StartRefund adds the refund, or finds the one that the request's key made before. Subject is its id. A refusal changes nothing.
func (o *Order) StartRefund(s Step, request RefundRequest) Result {
	o.Settle(s)
	if earlier := find(o.Refunds, func(r *Refund) bool { return r.Key == request.Key }); earlier != nil {
		if earlier.Fingerprint != request.Fingerprint {
			return Refuse(keyReused(o.ID))
		}
		return Result{Subject: earlier.ID, Replayed: true}
	}
	if err := o.expect(s, request.Version); err != nil {
		return Refuse(err)
	}
	p, err := o.paymentToRefund(request.PaymentID)
	if err != nil {
		return Refuse(err)
	}
	facts, noticed, err := o.judgeRefund(p, request)
	if err != nil {
		return Refuse(err)
	}
	if facts.Restock {
		for _, item := range facts.Items {
			s.move(o, item.SKU, item.Quantity, Sold, OnShelf)
		}
	}
	if noticed != nil { // the shop tells of a refund that Lapse has counted already
		noticed.Origin, noticed.Key, noticed.Fingerprint = FromShop, request.Key, request.Fingerprint
		noticed.Items, noticed.Restock, noticed.Reason, noticed.Reference = facts.Items, facts.Restock, facts.Reason, facts.Reference
		return Result{Subject: noticed.ID}
	}
	facts.ID = s.NewID()
	r := o.addRefund(s, p, FromShop, facts)
	r.Key, r.Fingerprint = request.Key, request.Fingerprint
	if r.External {
		r.Unseen, p.UnknownRefundAt = p.UnknownRefundAt == 0, 0
	}
	o.record(s, Event{Type: EventRefundCreated, PaymentID: r.PaymentID, RefundID: r.ID})
	if r.External || r.Amount == 0 {
		r.signal(s, saidSucceeded)
		o.recordOutcome(s, r)
	}
	return Result{Subject: r.ID, Tasks: o.claimRefund(s, r)}
}

// paymentToRefund returns the payment that a request means. A free order gets one that took nothing.
func (o *Order) paymentToRefund(id string) (*Payment, error) {
	owed := func(p *Payment) bool { return p.Phase == PhaseTaken && o.refundable(p) > 0 }
	switch p := o.Payment(id); {
	case id != "" && p == nil:
		return nil, Invalid("payment_id", "is not a payment of this order")
	case id != "" && p.Phase != PhaseTaken:
		return nil, Invalid("payment_id", "names a payment that has taken no money")
	case id != "":
		return p, nil
	case o.payer() != nil:
		return o.payer(), nil
	case o.Status.Sold():
		return &Payment{Currency: o.Currency, Role: RolePays}, nil
	case o.Status != Closed || o.countPayments(owed) == 0:
		return nil, o.Refusal()
	case o.countPayments(owed) > 1:
		return nil, Invalid("payment_id", "is required: the order has several payments to return")
	default:
		return find(o.Payments, owed), nil
	}
}

// judgeRefund works out what a request comes to. It also returns the refund that Lapse had noticed, if the request is that one.
func (o *Order) judgeRefund(p *Payment, request RefundRequest) (facts RefundFacts, noticed *Refund, err error) {
	facts = RefundFacts{Restock: request.Restock, Reason: request.Reason, External: request.External, Reference: request.Reference}
	left := max(0, o.refundable(p))
	if p.Role != RolePays && (len(request.Lines) > 0 || request.Restock) {
		return facts, nil, Invalid("items", "and restock do not go with a payment that did not pay for the order")
	}
	if facts.Items, facts.Amount, err = o.returnedItems(request); err != nil {
		return facts, nil, err
	}
	switch {
	case request.Amount != nil:
		facts.Amount = *request.Amount
	case len(facts.Items) == 0:
		facts.Amount = left
	case len(o.Adjustments) > 0:
		return facts, nil, Invalid("amount", "is required beside items, since the order has fees or discounts")
	}
	if request.External {
		noticed = find(o.Refunds, func(r *Refund) bool {
			return r.PaymentID == p.ID && r.External && r.Key == "" && (r.Amount == facts.Amount || facts.Amount == 0 && request.Amount == nil)
		})
	}
	if noticed != nil {
		facts.Amount, left = noticed.Amount, left+noticed.Amount
	}
	if request.Restock && len(facts.Items) == 0 {
		if facts.Amount < left {
			return facts, nil, Invalid("restock", "needs items, unless no money will be left")
		}
		facts.Items = o.unreturned(restocked)
	}
	return facts, noticed, o.checkRefund(p, request, facts, left)
}

func (o *Order) checkRefund(p *Payment, request RefundRequest, facts RefundFacts, left int64) error {
	tooLarge := func(message string) error {
		if reserved := o.refunded(p, StageDue, StageAccepted, StageFailed); reserved > 0 {
			message += fmt.Sprintf("; refunds that are pending, or have failed and are not resolved, reserve %d", reserved)
		}
		return &Error{Code: CodeRefundTooLarge, Field: "amount", Message: message}
	}
	switch {
	case facts.Amount > left:
		return tooLarge(fmt.Sprintf("%d is left to refund, and %d was asked for", left, facts.Amount))
	case facts.Amount == 0 && !facts.Restock && (request.Amount != nil || len(facts.Items) > 0):
		return Invalid("amount", "of 0 only restocks, so it needs restock")
	case facts.Amount == 0 && len(facts.Items) == 0:
		return tooLarge("nothing is left to refund or restock")
	case facts.Amount > 0 && p.Provider == External && !facts.External:
		return Invalid("external", "must be true: the money was taken outside Lapse, so return it there and record that")
	case len(o.Refunds) >= MaxRefunds:
		return tooLarge(fmt.Sprintf("an order may have %d refunds at most", MaxRefunds))
	default:
		return nil
	}
}

// returnedItems checks the request's lines against what was bought and not yet returned, and prices them.
func (o *Order) returnedItems(request RefundRequest) (items []Returned, price int64, err error) {
	lines, err := joinLines(request.Lines)
	if err != nil {
		return nil, 0, err
	}
	for _, line := range lines {
		item := o.item(line.SKU)
		if item == nil {
			return nil, 0, refuseLine(request.Lines, CodeInvalid, "sku", line.SKU, "is not in the order")
		}
		for _, limit := range []struct {
			applies bool
			counts  func(*Refund) bool
			verb    string
		}{{request.Amount == nil || *request.Amount > 0, refunded, "refund"}, {request.Restock, restocked, "restock"}} {
			if left := item.Quantity - o.returned(line.SKU, limit.counts); limit.applies && line.Quantity > left {
				return nil, 0, refuseLine(request.Lines, CodeRefundTooLarge, "quantity", line.SKU,
					fmt.Sprintf("has %d left to %s, and %d were asked for", max(0, left), limit.verb, line.Quantity))
			}
		}
		items, price = append(items, Returned{line.SKU, line.Quantity}), price+line.Quantity*item.Price
	}
	return items, price, nil
}

// The two ways in which a unit is returned, once each at most.
func refunded(r *Refund) bool  { return r.Amount > 0 && r.Stage != StageAbandoned }
func restocked(r *Refund) bool { return r.Restock }

func (o *Order) returned(sku string, counts func(*Refund) bool) (units int64) {
	for i := range o.Refunds {
		r := &o.Refunds[i]
		if at := slices.IndexFunc(r.Items, func(item Returned) bool { return item.SKU == sku }); at >= 0 && counts(r) {
			units += r.Items[at].Quantity
		}
	}
	return units
}

func (o *Order) unreturned(counts func(*Refund) bool) (items []Returned) {
	for _, item := range o.Items {
		if left := item.Quantity - o.returned(item.SKU, counts); left > 0 {
			items = append(items, Returned{item.SKU, left})
		}
	}
	return items
}

// Bought lists the units that the order has in the pile of those sold.
func (o *Order) Bought() []Returned {
	if !o.Status.Sold() {
		return nil
	}
	return o.unreturned(restocked)
}
