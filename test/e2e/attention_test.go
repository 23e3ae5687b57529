package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/simulator"
	"lapse/test/stack"
)

// refuseRefunds empties the merchant's balance, and returns the provider's code for that.
func (s till) refuseRefunds() string {
	code := cmp.Or(map[string]string{"alipay": "ACQ.SELLER_BALANCE_NOT_ENOUGH", "wechat": "NOT_ENOUGH"}[s.provider.Name()], "balance_insufficient")
	s.provider.RefuseRefunds(code)
	return code
}

// owing has a test run for both refunds that Lapse makes: that of extra money, and one that the shop asks for.
func owing(t *testing.T, settings stack.Env, test func(t *testing.T, s till, owe func() (heldOrder, int64))) {
	t.Helper()
	atOwnProviders(t, settings, func(_ *testing.T, s till) {
		s.run("extra money", func(t *testing.T, s till) {
			test(t, s, func() (heldOrder, int64) { return s.overpay(), price + 1 })
		})
		s.run("the shop's refund", func(t *testing.T, s till) {
			test(t, s, func() (heldOrder, int64) {
				o := s.sell(s.tickets(1))
				must(s.Refund(ctx, o.id, client.NewRefund{}))(t)
				return o, price
			})
		})
	})
}

func TestARefusedRefundIsInFrontOfAPersonUntilOneIsAccepted(t *testing.T) {
	owing(t, nil, func(t *testing.T, s till, owe func() (heldOrder, int64)) {
		code := s.refuseRefunds()
		o, owed := owe()
		s.awaitOrder(o.id, "a need for attention", func(now client.Order) bool { return now.NeedsAttention })
		failed := s.reconcile(o.id)
		s.assertEventsTellAll(o.id)
		entry := s.awaitAttention(o.id, "refund_failed")
		assert.Equal(t, []any{o.payment, owed, "CNY"}, []any{entry.PaymentID, entry.Amount, entry.Currency})
		assert.Contains(t, entry.Detail, code)
		assert.Contains(t, entry.Detail, simulator.RefusalMessage)
		assert.NotZero(t, entry.Since)
		assert.True(t, failed.NeedsAttention)
		s.awaitGauge("refund_failed", 1)
		assert.NotEqual(t, "ok", answer(s.Refund(ctx, o.id, client.NewRefund{PaymentID: o.payment, Amount: new(int64(1))})), "the sum stays reserved")

		s.during(startsRefund, unavailable)
		assert.Equal(t, "502 provider_unavailable", answer(s.Reconcile(ctx, o.id)))
		assert.Equal(t, "409 refund_pending", answer(s.Resolve(ctx, o.id, entry.ID, "it may still go through")))
		assert.Equal(t, entry.ID, s.awaitAttention(o.id, "refund_failed").ID, "a retry that nobody accepted")
		s.assertEventsTellAll(o.id)

		s.provider.Recover()
		s.provider.RefuseRefunds("")
		s.reconcile(o.id)
		s.awaitNoAttention(o.id)
		s.awaitGauge("refund_failed", 0)
		assert.Equal(t, owed, s.provider.Entry(o.payment).Refunded)
		s.assertLedger(o.id, owed, -owed)
	})
}

func TestResolvingAFailedRefundAbandonsIt(t *testing.T) {
	owing(t, nil, func(t *testing.T, s till, owe func() (heldOrder, int64)) {
		s.provider.SetRefunds("failed")
		o, owed := owe()
		entry := s.awaitAttention(o.id, "refund_failed")
		now := must(s.Resolve(ctx, o.id, entry.ID, "the buyer took a voucher"))(t)
		assert.Equal(t, []any{false, int64(0)}, []any{now.NeedsAttention, now.AmountRefunded})
		history := s.history(o.id)
		assert.Equal(t, "attention.cleared by shop", history[len(history)-1].Type+" by "+history[len(history)-1].Actor)
		s.awaitGauge("refund_failed", 0)

		s.provider.SetRefunds("succeeded")
		assert.False(t, s.reconcile(o.id).NeedsAttention)
		assert.Zero(t, s.provider.Entry(o.payment).Refunded)
		s.assertLedger(o.id, owed)

		// Its sum is no longer reserved.
		back := client.NewRefund{PaymentID: o.payment, External: true, Reference: "bank-1"}
		assert.Equal(t, owed, must(s.Refund(ctx, o.id, back))(t).Amount)
		s.assertLedger(o.id, owed, -owed)
	})
}

func TestAFailedRefundThatStaffMakeByHandIsNoticedOrResolved(t *testing.T) {
	owing(t, nil, func(t *testing.T, s till, owe func() (heldOrder, int64)) {
		s.refuseRefunds()
		o, owed := owe()
		s.awaitOrder(o.id, "a need for attention", func(now client.Order) bool { return now.NeedsAttention })
		s.provider.RefuseRefunds("")
		require.NoError(t, s.provider.RefundByHand(o.payment, owed))
		now := s.reconcile(o.id)
		if s.is("wechat") { // it does not say how much went back
			for _, entry := range now.Attention {
				now = must(s.Resolve(ctx, o.id, entry.ID, "refunded on the merchant platform"))(t)
			}
		}
		require.False(t, now.NeedsAttention, "%+v", now.Attention)
		assert.False(t, s.reconcile(s.tell(o).id).NeedsAttention)
		s.assertGivenBack(o, owed, 1)
		if !s.is("wechat") {
			s.assertLedger(o.id, owed, -owed)
		}
	})
}

func TestAPartThatStaffRefundedByHandIsNotRefundedAgain(t *testing.T) {
	atOwnProviders(t, nil, func(t *testing.T, s till) {
		s.refuseRefunds()
		o := s.sell(s.bare())
		s.awaitRefund(o.id, must(s.Refund(ctx, o.id, sum(250)))(t).ID, "failed")
		s.provider.RefuseRefunds("")
		s.refundByHand(o, 250)
		if s.is("alipay") { // only its notices tell of a part
			s.tell(o)
		} else {
			s.during(func(r *http.Request) bool { return !mentions(r, "/refund") }, unavailable)
			assert.Equal(t, "502 provider_unavailable", answer(s.Reconcile(ctx, o.id)))
			s.provider.Recover()
		}
		for range 2 {
			assert.Equal(t, s.is("wechat"), s.reconcile(o.id).NeedsAttention, "only WeChat Pay does not say how much")
		}
		s.assertGivenBack(o, 250, 1)
	})
}

func TestAFailedRefundStaysOwedWhenStaffRefundLessByHand(t *testing.T) {
	t.Parallel()
	s := ownTill(t, "stripe", nil)
	s.refuseRefunds()
	o := s.sell(s.bare())
	s.awaitRefund(o.id, must(s.Refund(ctx, o.id, sum(1000)))(t).ID, "failed")
	s.provider.RefuseRefunds("")
	s.reconcile(s.tell(s.refundByHand(o, 600)).id)
	must(s.Resolve(ctx, o.id, s.awaitAttention(o.id, "refund_failed").ID, "600 went by hand"))(t)
	assert.EqualValues(t, 1000, s.refund(o.id, sum(400)).AmountRefunded)
	s.assertGivenBack(o, 1000, 2)
}

func TestAnAbandonedRefundIsNotSentAgainByAQuestion(t *testing.T) {
	atOwnProviders(t, nil, func(t *testing.T, s till) {
		s.provider.SetRefunds("pending")
		o := s.sell(s.bare())
		refund := must(s.Refund(ctx, o.id, sum(250)))(t).ID
		require.True(t, await(func() bool { return s.provider.Entry(o.payment).Pending > 0 }))
		s.provider.SetRefunds("failed")
		s.awaitOrder(o.id, "a failed refund", func(client.Order) bool { return s.reconcile(o.id).Refund(refund).Status == "failed" })
		must(s.Resolve(ctx, o.id, s.awaitAttention(o.id, "refund_failed").ID, "the buyer took a voucher"))(t)
		s.provider.SetRefunds("succeeded")
		assert.False(t, s.reconcile(o.id).NeedsAttention)
		assert.Zero(t, s.provider.Entry(o.payment).Refunded)
	})
}

func TestARetryThatWaitsForItsTurnCanBeAbandoned(t *testing.T) {
	t.Parallel()
	s := ownTill(t, "wechat", nil)
	s.provider.SetRefunds("failed")
	o := s.overpay()
	entry := s.awaitAttention(o.id, "refund_failed")
	s.reconcile(o.id) // WeChat Pay takes the next refund in a minute
	assert.False(t, must(s.Resolve(ctx, o.id, entry.ID, "paid back in cash"))(t).NeedsAttention)
	assert.Equal(t, "refund_failed", s.reconcile(o.id).Payment(o.payment).Status)
}

func TestAGatewaysRefusalOfARefundIsShownWithItsCause(t *testing.T) {
	atTheGateway(t, func(t *testing.T, s till) {
		for _, status := range []int{http.StatusBadRequest, http.StatusPaymentRequired, http.StatusUnprocessableEntity} {
			o := s.open(s.bare())
			s.gateway.intercept(o.payment, func(w http.ResponseWriter, r *http.Request, provider http.Handler) {
				if startsRefund(r) {
					replying(status, `{"error": "余额不足 <b>LOW_BALANCE</b>"}`)(w, r, provider)
				} else {
					provider.ServeHTTP(w, r)
				}
			})
			require.NoError(t, s.provider.PayAmount(o.payment, 1))
			s.awaitPayment(s.tell(o), "refund_failed")
			detail := s.awaitAttention(o.id, "refund_failed").Detail
			assert.Contains(t, detail, "余额不足")
			assert.Contains(t, detail, fmt.Sprint(status))
		}
	})
}

func TestARefundThatNobodyAcceptsReachesAPersonAndIsStillTried(t *testing.T) {
	owing(t, stack.Env{"LAPSE_ATTENTION_AFTER": "1s", "LAPSE_PAYMENT_CHECKS": "300ms"}, func(t *testing.T, s till, owe func() (heldOrder, int64)) {
		s.during(startsRefund, unavailable)
		o, owed := owe()
		entry := s.awaitAttention(o.id, "refund_stuck")
		assert.Equal(t, []any{o.payment, owed}, []any{entry.PaymentID, entry.Amount})
		s.awaitOrder(o.id, "the cause", func(now client.Order) bool { return strings.Contains(now.Attention[0].Detail, "503") })
		s.awaitGauge("refund_stuck", 1)
		s.assertEventsTellAll(o.id)

		s.provider.Recover()
		s.awaitNoAttention(o.id)
		s.awaitGauge("refund_stuck", 0)
		s.assertGivenBack(o, owed, 1)
		assert.Contains(t, types(s.history(o.id)), "attention.raised")
		s.assertLedger(o.id, owed, -owed)
	})
}

func TestARefundThatWasStuckInLineGetsItsCauseLater(t *testing.T) {
	t.Parallel()
	s := ownTill(t, "alipay", stack.Env{"LAPSE_ATTENTION_AFTER": "1s"})
	o := s.sell(s.bare())
	s.refund(o.id, sum(100))
	s.during(startsRefund, unavailable)
	must(s.Refund(ctx, o.id, sum(100)))(t) // Alipay takes it 3 s after the first
	s.awaitAttention(o.id, "refund_stuck")
	s.awaitOrder(o.id, "the cause", func(now client.Order) bool { return strings.Contains(now.Attention[0].Detail, "503") })
	s.assertEventsTellAll(o.id)
}

func TestResolvingAStuckRefundDoesNotStopIt(t *testing.T) {
	t.Parallel()
	s := ownTill(t, "gateway", stack.Env{"LAPSE_ATTENTION_AFTER": "1s", "LAPSE_PAYMENT_CHECKS": "300ms"})
	tries := s.during(startsRefund, unavailable)
	o := s.overpay()
	must(s.Resolve(ctx, o.id, s.awaitAttention(o.id, "refund_stuck").ID, "the gateway is being mended"))(t)
	sofar := tries.Load()
	require.True(t, await(func() bool { return tries.Load() >= sofar+2 }))
	s.provider.Recover()
	s.assertRefunded(s.provider, o.id, o.payment, "wrong_amount")
}

func TestAPendingRefundIsFollowedToItsEnd(t *testing.T) {
	atOwnProviders(t, stack.Env{"LAPSE_PAYMENT_CHECKS": "300ms"}, func(t *testing.T, s till) {
		s.provider.SetRefunds("pending")
		o := s.sell(s.bare())
		made := must(s.Refund(ctx, o.id, sum(1000)))(t)
		require.True(t, await(func() bool { return s.provider.Entry(o.payment).Refunds == 1 }))
		now := s.reconcile(o.id)
		assert.Equal(t, []any{"pending", false}, []any{now.Refund(made.ID).Status, now.NeedsAttention})
		assert.Contains(t, answer(s.Refund(ctx, o.id, sum(251))), "409 refund_too_large")
		s.assertLedger(o.id, price)

		s.provider.SetRefunds("succeeded")
		assert.EqualValues(t, 1000, s.awaitRefund(o.id, made.ID, "succeeded").AmountRefunded)
		s.assertGivenBack(o, 1000, 1)
		s.assertLedger(o.id, price, -1000)
	})
}

func TestARefundThatFailsAfterItSucceededIsOwedAgain(t *testing.T) {
	t.Parallel()
	s := markets["lapse"].till(t, "stripe")
	o := s.sell(s.bare())
	refund := s.refund(o.id, sum(250)).Refunds[0].ID
	require.NoError(t, s.provider.FailRefund(o.payment))
	now := s.awaitRefund(s.tell(o).id, refund, "failed")
	assert.Zero(t, now.AmountRefunded)
	assert.EqualValues(t, 250, s.awaitAttention(o.id, "refund_failed").Amount)
	assert.EqualValues(t, price, total(s.transactions(o.id)))

	s.reconcile(o.id)
	assert.EqualValues(t, 250, s.awaitRefund(o.id, refund, "succeeded").AmountRefunded)
	assert.EqualValues(t, 250, s.provider.Entry(o.payment).Refunded)
	assert.EqualValues(t, price-250, total(s.transactions(o.id)))
}

func TestAPaymentThatStaysUnansweredReachesAPerson(t *testing.T) {
	settings := stack.Env{"LAPSE_CLOSE_GRACE": "1s", "LAPSE_ATTENTION_AFTER": "1s", "LAPSE_PAYMENT_CHECKS": "300ms"}
	atOwnProviders(t, settings, func(t *testing.T, s till) {
		paid, abandoned, resolved := s.open(s.bare()), s.open(s.bare()), s.open(s.bare())
		s.during(anyCall, unavailable)
		all := []heldOrder{paid, abandoned, resolved}
		for _, o := range all {
			s.expire(o.id)
		}
		var entry client.Attention
		for _, o := range all {
			entry = s.awaitAttention(o.id, "payment_unsettled")
			assert.Equal(t, []any{o.payment, int64(price), client.Closed}, []any{entry.PaymentID, entry.Amount, s.order(o.id).Status})
			assert.Contains(t, entry.Detail, "503")
		}
		s.awaitGauge("payment_unsettled", 3)
		// Not sooner: a check that reached the provider just before the outage would find the money.
		s.take(paid)
		s.take(resolved)
		assert.False(t, must(s.Resolve(ctx, resolved.id, entry.ID, "asked the provider's support"))(t).NeedsAttention)
		s.awaitGauge("payment_unsettled", 2)

		s.provider.Recover()
		s.assertRefunded(s.provider, paid.id, paid.payment, "order_closed")
		s.assertRefunded(s.provider, resolved.id, resolved.payment, "order_closed")
		s.awaitNoAttention(abandoned.id)
		s.awaitGauge("payment_unsettled", 0)
		s.assertLedger(paid.id, price, -price)
		s.assertLedger(abandoned.id)
	})
}

func TestAReplyThatCannotBeReadReachesAPersonWithItsCause(t *testing.T) {
	t.Parallel()
	s := ownTill(t, "gateway", stack.Env{"LAPSE_CLOSE_GRACE": "1s", "LAPSE_ATTENTION_AFTER": "1s", "LAPSE_PAYMENT_CHECKS": "300ms"})
	orders := map[heldOrder]string{}
	for reply, cause := range map[string]string{
		`{"state": "paid", "amount": 12.5, "currency": "CNY", "reference": "a"}`: "amount",
		`{"state": "paid", "currency": "CNY", "reference": "a"}`:                 "amount",
		`{"state": "paid", "amount": 1250, "reference": "a"}`:                    "currency",
		`{"state": "settled", "amount": 1250, "currency": "CNY"}`:                "settled",
		`<html>Sign in</html>`: "JSON",
	} {
		o := s.open(s.bare())
		s.gateway.intercept(o.payment, replying(http.StatusOK, reply))
		orders[o] = cause
		s.expire(o.id)
	}
	for o, cause := range orders {
		assert.Contains(t, s.awaitAttention(o.id, "payment_unsettled").Detail, cause)
	}
}

func TestTheGaugeCountsEachKindOfAttention(t *testing.T) {
	t.Parallel()
	s := ownTill(t, "gateway", nil)
	for _, kind := range []string{"refund_failed", "refund_stuck", "refund_yourself", "possible_duplicate", "payment_unsettled", "refunded_elsewhere", "disputed", "amount_mismatch"} {
		s.awaitGauge(kind, 0)
	}
	closed := must(s.Cancel(ctx, s.create(s.bare()).ID))(t).ID
	assert.Equal(t, "409 order_closed", answer(s.MarkPaid(ctx, closed, "cash")))
	twice := s.take(s.open(s.bare()))
	must(s.MarkPaid(ctx, twice.id, "cash"))(t)
	for kind, id := range map[string]string{"refund_yourself": closed, "possible_duplicate": twice.id} {
		entry := s.awaitAttention(id, kind)
		s.awaitGauge(kind, 1)
		must(s.Resolve(ctx, id, entry.ID, "done"))(t)
		s.awaitGauge(kind, 0)
	}
}

func TestResolvingTwiceOrTheWrongEntryChangesNothing(t *testing.T) {
	atTheGateway(t, func(t *testing.T, s till) {
		id, other := must(s.Cancel(ctx, s.create(s.bare()).ID))(t).ID, s.create(s.bare()).ID
		assert.Equal(t, "409 order_closed", answer(s.MarkPaid(ctx, id, "first")))
		entry := s.awaitAttention(id, "refund_yourself")
		assert.Equal(t, "404 not_found", answer(s.Resolve(ctx, other, entry.ID, "done")))
		assert.Equal(t, "404 not_found", answer(s.Resolve(ctx, id, "nothing", "done")))
		assert.Equal(t, invalid+"note", answer(s.Resolve(ctx, id, entry.ID, strings.Repeat("x", 5000))))
		assert.Equal(t, "403 forbidden", answer(s.buyer().Resolve(ctx, id, entry.ID, "done")))

		version := must(s.Resolve(ctx, id, entry.ID, "refunded in cash"))(t).Version
		assert.Equal(t, version, must(s.Resolve(ctx, id, entry.ID, "refunded in cash"))(t).Version, "a repeat after a lost reply")
		assert.Equal(t, "409 order_closed", answer(s.MarkPaid(ctx, id, "second")))
		assert.Len(t, must(s.Resolve(ctx, id, entry.ID, "refunded in cash"))(t).Attention, 1, "a form left open does not resolve a newer entry")
	})
}

func TestBuyersSeeRefundsButNotWhatIsForStaff(t *testing.T) {
	atTheGateway(t, func(t *testing.T, s till) {
		o := s.sell(s.bare())
		s.gateway.intercept(o.payment, replying(http.StatusPaymentRequired, `{"error": "private failure"}`))
		must(s.Refund(ctx, o.id, client.NewRefund{Amount: new(int64(250)), Reason: "private reason"}))(t)
		s.awaitAttention(o.id, "refund_failed")
		for _, buyer := range []*client.Client{s.buyer(), s.As(s.order(o.id).CheckoutToken())} {
			response := must(buyer.Do(ctx, http.MethodGet, "/v1/orders/"+o.id, nil))(t)
			assert.NotContains(t, string(response.Body), "private")
			for _, seen := range []client.Order{must(client.Decode[client.Order](response, nil))(t), must(s.stream(buyer, o.id).Next())(t)} {
				require.Len(t, seen.Refunds, 1)
				assert.Equal(t, []any{int64(250), ""}, []any{seen.Refunds[0].Amount, seen.Refunds[0].Reason})
				assert.Empty(t, seen.Attention)
			}
		}
		assert.Empty(t, must(s.buyer().Orders(ctx, nil))(t).Data[0].Attention)
	})
}
