package fault_test

import (
	"slices"
	"sync"
	"time"

	"lapse/test/client"
)

type call string

const (
	callCreate   call = "create"
	callPay      call = "pay"
	callMarkPaid call = "mark-paid"
	callCancel   call = "cancel"
	callExtend   call = "extend"
)

// state is what a reply, an event and a row must agree on. Instants are Unix milliseconds, 0 for none.
type state struct {
	Version                     int
	Status, CloseReason         string
	ExpiresAt, PaidAt, ClosedAt int64
}

func stateOf(o client.Order) state {
	return state{o.Version, o.Status, o.CloseReason, millis(o.ExpiresAt), millis(o.PaidAt), millis(o.ClosedAt)}
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// outcome is how a request ended, after its retries.
type outcome struct {
	err error
	// doubtful is set if a try got no definite answer. That try may have taken effect, or may yet.
	doubtful bool
}

// answer is what a client was told.
type answer struct {
	call call
	outcome
	orderID string // with shown, if the reply was an order
	shown   state
}

// story is all that clients asked and were told about one order.
type story struct {
	// request has a customer of its own, which ties a row to its story even if no reply ever came.
	request  client.NewOrder
	extendTo time.Time
	// abandons is set for a client that does not retry its create.
	abandons bool

	mu      sync.Mutex
	answers []answer
}

func (s *story) record(c call, shown client.Order, result outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers = append(s.answers, answer{c, result, shown.ID, stateOf(shown)})
}

// answerTo returns the first answer to that call.
func (s *story) answerTo(c call) (answer, bool) {
	i := slices.IndexFunc(s.answers, func(a answer) bool { return a.call == c })
	if i < 0 {
		return answer{}, false
	}
	return s.answers[i], true
}

// mayHave reports whether the call took effect, or may have.
func (s *story) mayHave(c call) bool {
	a, asked := s.answerTo(c)
	return asked && (a.err == nil || a.doubtful)
}

func (s *story) reference() string { return "till-" + s.request.Key }
