package e2e

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"lapse/test/client"
	"lapse/test/stack"
)

// assertExpired waits for the order to close at its deadline, with no request touching it.
func (s shop) assertExpired(id, by string) client.Order {
	s.t.Helper()
	event := s.awaitEvent(id, "order.closed")
	o := event.Data
	assert.Equal(s.t, []string{client.Closed, "expired", by, "lapse"}, []string{o.Status, o.CloseReason, o.ClosedBy, event.Actor})
	assert.False(s.t, o.ClosedAt.Before(o.ExpiresAt), "closed at %s, before its deadline %s", o.ClosedAt, o.ExpiresAt)
	return o
}

func TestAShortOrderDoesNotWaitBehindLongOnes(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku := s.stock(2)
		long := s.createDue(1800, s.one(sku))
		s.createDue(60, s.bare())
		short := s.assertExpired(s.createDue(2, s.one(sku)).ID, "timer")
		assert.Equal(t, 2*time.Second, short.ExpiresAt.Sub(short.CreatedAt))
		assert.Less(t, short.ClosedAt.Sub(long.CreatedAt), time.Minute, "it waited for the long order's first hop")
		assert.Equal(t, client.Unpaid, s.order(long.ID).Status)
		s.assertUnits(sku, client.Units{Available: 1, Held: 1})
	})
}

func TestTheTimerFollowsAMovedDeadline(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		earlier := s.expire(s.create(s.bare()).ID)
		var later client.Order
		var deadline time.Time
		inTime(t, func(seconds int64) error {
			later = s.createDue(seconds, s.bare())
			deadline = later.ExpiresAt.Add(time.Second)
			return errors.Join(together(2, func(i int) error {
				_, err := s.api(i).Extend(ctx, later.ID, client.Deadline{ExpiresAt: deadline})
				return err
			})...)
		})
		assert.Equal(t, earlier.ExpiresAt, s.assertExpired(earlier.ID, "timer").ExpiresAt)
		assert.Equal(t, deadline, s.assertExpired(later.ID, "timer").ExpiresAt)
		s.assertHistory(later.ID, "order.created", "order.extended", "order.closed")
	})
}

func TestAPaidOrderOutlivesItsDeadline(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku := s.stock(1)
		var paid client.Order
		inTime(t, func(seconds int64) (err error) {
			paid, err = s.MarkPaid(ctx, s.createDue(seconds, s.one(sku)).ID, "receipt")
			return err
		})
		sleepPast(paid.ExpiresAt)
		s.assertExpired(s.createDue(1, s.bare()).ID, "timer")
		assert.Equal(t, paid, must(s.MarkPaid(ctx, paid.ID, "receipt"))(t))
		s.assertUnits(sku, client.Units{Sold: 1})
	})
}

// With no consumer, the timer is as late as it can be.
func TestARequestSettlesAnOverdueOrderFirst(t *testing.T) {
	t.Parallel()
	g := newGateway(t)
	s := newShop(t, stack.Services(t, 1, 0, g.Env(), stack.Env{"LAPSE_TIMER": "scan"}))
	const closed = "409 order_closed"
	status := func(o client.Order, err error) string {
		if err != nil {
			return answer(o, err)
		}
		return o.Status + " " + o.CloseReason
	}
	for name, test := range map[string]struct {
		touch func(s shop, id string, request client.NewOrder) string
		want  string
	}{
		"get":       {func(s shop, id string, _ client.NewOrder) string { return status(s.Order(ctx, id)) }, "closed expired"},
		"cancel":    {func(s shop, id string, _ client.NewOrder) string { return status(s.Cancel(ctx, id)) }, "closed expired"},
		"reconcile": {func(s shop, id string, _ client.NewOrder) string { return status(s.Reconcile(ctx, id)) }, "closed expired"},
		"replay":    {func(s shop, _ string, again client.NewOrder) string { return status(s.Create(ctx, again)) }, "closed expired"},
		"list":      {func(s shop, _ string, _ client.NewOrder) string { return status(s.orders()[0], nil) }, "closed expired"},
		"stream":    {func(s shop, id string, _ client.NewOrder) string { return status(s.stream(s.Client, id).Next()) }, "closed expired"},
		"complete":  {func(s shop, id string, _ client.NewOrder) string { return status(s.Complete(ctx, id)) }, closed},
		"mark-paid": {func(s shop, id string, _ client.NewOrder) string { return status(s.MarkPaid(ctx, id, "receipt")) }, closed},
		"extend": {func(s shop, id string, _ client.NewOrder) string {
			return status(s.Extend(ctx, id, client.Deadline{ExpiresIn: 60}))
		}, closed},
		"pay": {func(s shop, id string, _ client.NewOrder) string {
			return answer(s.Pay(ctx, id, client.Checkout{Provider: "gateway"}))
		}, closed},
		"list of the unpaid": {func(s shop, _ string, _ client.NewOrder) string {
			assert.Empty(s.t, s.orders("status", "unpaid"))
			return ""
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := s.in(t)
			sku := s.stock(1)
			request := s.one(sku)
			request.Key, request.ExpiresIn = unique("key"), 1
			o := s.create(request)
			sleepPast(o.ExpiresAt)
			s.assertUnits(sku, client.Units{Held: 1})
			assert.Equal(t, test.want, test.touch(s, o.ID, request))
			s.assertUnits(sku, client.Units{Available: 1})
			assert.Equal(t, "request", s.order(o.ID).ClosedBy)
		})
	}
}
