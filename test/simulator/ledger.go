package simulator

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"lapse/shared/order"
)

var (
	errNotPaid    = errors.New("the payment is not paid")
	errOverRefund = errors.New("more than is left to refund")
)

type payment struct {
	id          string
	number      string // the provider's own
	state       order.Verdict
	amount      int64
	currency    string
	description string
	createdAt   time.Time
	expiresAt   time.Time
	params      string // what a repeated create must match
	taken       int64
	refunds     []refund
	refused     int
}

type refund struct {
	key     string
	amount  int64
	outcome order.RefundOutcome
}

func (p *payment) sum(outcome order.RefundOutcome) (total int64) {
	for _, r := range p.refunds {
		if r.outcome == outcome {
			total += r.amount
		}
	}
	return total
}

func (p *payment) refundable() int64 {
	return p.taken - p.sum(order.RefundSucceeded) - p.sum(order.RefundPending)
}

func (p *payment) refundByKey(key string) (refund, bool) {
	for _, r := range p.refunds {
		if r.key == key {
			return r, true
		}
	}
	return refund{}, false
}

// charged is what the provider reports: the amount taken, or else the amount asked for.
func (p *payment) charged() int64 {
	if p.state == order.VerdictPaid {
		return p.taken
	}
	return p.amount
}

func (p *payment) entry() Entry {
	return Entry{
		State: p.state, Amount: p.amount, Currency: p.currency, Description: p.description, ExpiresAt: p.expiresAt,
		Taken: p.taken, Refunded: p.sum(order.RefundSucceeded), Refunds: len(p.refunds), RefusedRefunds: p.refused,
	}
}

// ledger holds the money. Its unexported methods need mu, except copyOf and change.
type ledger struct {
	mu       sync.Mutex
	payments map[string]*payment
	refunds  order.RefundOutcome
	skew     time.Duration
	// staysOpen is WeChat Pay's way: an expired payment cannot be paid, but is not closed.
	staysOpen bool
}

func (l *ledger) now() time.Time { return time.Now().Add(l.skew) }

func (l *ledger) add(p payment) *payment {
	p.number = fmt.Sprintf("42%026d", len(l.payments)+1)
	p.createdAt = l.now()
	l.payments[p.id] = &p
	return &p
}

func (l *ledger) find(id string) *payment {
	p := l.payments[id]
	if p != nil && p.state == order.VerdictOpen && !l.staysOpen && l.expired(p) {
		p.state = order.VerdictClosed
	}
	return p
}

func (l *ledger) expired(p *payment) bool { return !p.expiresAt.IsZero() && l.now().After(p.expiresAt) }

// payable includes the unknown state of an Alipay code that nobody has scanned.
func (l *ledger) payable(p *payment) error {
	if p.state != order.VerdictOpen && p.state != order.VerdictUnknown || l.expired(p) {
		return fmt.Errorf("the payment %s is %s or has expired", p.id, p.state)
	}
	return nil
}

// refund makes one refund for each key.
func (l *ledger) refund(p *payment, key string, amount int64) (refund, error) {
	if earlier, ok := p.refundByKey(key); ok {
		return earlier, nil
	}
	if p.state != order.VerdictPaid {
		return refund{}, errNotPaid
	}
	if amount <= 0 || amount > p.refundable() {
		p.refused++
		return refund{}, errOverRefund
	}
	made := refund{key: key, amount: amount, outcome: l.refunds}
	p.refunds = append(p.refunds, made)
	return made, nil
}

func (l *ledger) change(id string, apply func(*payment) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.find(id)
	if p == nil {
		return fmt.Errorf("the provider has no payment %s", id)
	}
	return apply(p)
}

func (l *ledger) copyOf(id string) (found payment, ok bool) {
	err := l.change(id, func(p *payment) error {
		found = *p
		found.refunds = slices.Clone(p.refunds)
		return nil
	})
	return found, err == nil
}

// Pay implements Simulator.
func (l *ledger) Pay(id string) error { return l.PayAmount(id, l.Entry(id).Amount) }

// PayAmount implements Simulator.
func (l *ledger) PayAmount(id string, amount int64) error {
	return l.change(id, func(p *payment) error {
		err := l.payable(p)
		if err == nil {
			p.state, p.taken = order.VerdictPaid, amount
		}
		return err
	})
}

// SetRefunds implements Simulator.
func (l *ledger) SetRefunds(outcome order.RefundOutcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refunds = outcome
	for _, p := range l.payments {
		for i := range p.refunds {
			if p.refunds[i].outcome == order.RefundPending {
				p.refunds[i].outcome = outcome
			}
		}
	}
}

// Advance implements Simulator.
func (l *ledger) Advance(by time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.skew += by
}

// Entry implements Simulator.
func (l *ledger) Entry(id string) Entry {
	found, _ := l.copyOf(id)
	return found.entry()
}

// Ledger implements Simulator.
func (l *ledger) Ledger() map[string]Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := make(map[string]Entry, len(l.payments))
	for id := range l.payments {
		entries[id] = l.find(id).entry()
	}
	return entries
}
