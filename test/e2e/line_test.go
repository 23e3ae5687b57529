package e2e

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/test/client"
	"lapse/test/harness"
	"lapse/test/stack"
)

const waitingStatus = "waiting"

// soldOut returns a product with a waiting list, and the order that holds all its units.
func (s shop) soldOut(offer client.Offer) (sku string, holder client.Order) {
	s.t.Helper()
	offer.Waitlist = true
	sku = s.offer(offer)
	return sku, s.create(client.NewOrder{CustomerID: unique("holder"), Items: lines(sku, offer.Stock)})
}

func willWait(sku string, quantity int64) client.NewOrder {
	return client.NewOrder{CustomerID: unique("buyer"), Items: lines(sku, quantity), Wait: 3600}
}

// lineUp has a customer of their own join for each quantity, one after another.
func (s shop) lineUp(sku string, quantities ...int64) (line []client.Order) {
	s.t.Helper()
	for i, quantity := range quantities {
		line = append(line, must(s.api(i).Create(ctx, willWait(sku, quantity)))(s.t))
		require.Equal(s.t, waitingStatus, line[i].Status)
	}
	return line
}

// assertLine takes each order's position, or its status if it is not waiting.
func (s shop) assertLine(line []client.Order, want ...string) {
	s.t.Helper()
	assert.Equal(s.t, want, each(line, func(o client.Order) string {
		if o = s.order(o.ID); o.Status == waitingStatus {
			return strconv.Itoa(int(o.Position))
		}
		return o.Status
	}))
}

func TestALapsedUnitGoesToTheFirstInLine(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku, holder := s.soldOut(client.Offer{Stock: 1})
		request := willWait(sku, 1)
		request.ExpiresIn, request.Reminders = 600, []client.Reminder{{Name: "hurry", After: 1}}
		line := append([]client.Order{s.create(request)}, s.lineUp(sku, 1, 1)...)
		assert.Equal(t, []int64{1, 2, 3}, each(line, func(o client.Order) int64 { return o.Position }))
		assert.Equal(t, line[0].CreatedAt.Add(time.Hour), line[0].WaitsUntil)
		assert.Zero(t, line[0].RemainingMS)
		assert.EqualValues(t, 3, must(s.Listing(ctx, sku))(t).Waiting)
		must(s.ChangeProduct(ctx, sku, client.ProductChange{Price: new(int64(9999))}))(t)
		first, last := s.stream(s.api(1).As(line[0].CheckoutToken()), line[0].ID), s.stream(s.api(1).As(line[2].CheckoutToken()), line[2].ID)
		assert.EqualValues(t, 3, must(last.Next())(t).Position)

		s.expire(holder.ID)
		offered := must(first.Until(client.Unpaid))(t)
		moved := must(last.Next())(t)
		assert.Equal(t, []any{waitingStatus, 2, 1}, []any{moved.Status, int(moved.Position), moved.Version}, "a position raises no version")
		s.assertLine(line, client.Unpaid, "1", "2")
		assert.EqualValues(t, price, offered.Amount, "the price is the one at joining")

		require.True(t, await(func() bool { return len(s.history(line[0].ID)) == 3 }))
		events, closed := s.history(line[0].ID), s.order(holder.ID)
		assert.Equal(t, []string{"order.created", "order.offered", "order.reminder"}, types(events))
		assert.Equal(t, waitingStatus, events[0].Data.Status)
		assert.Equal(t, "timer", closed.ClosedBy)
		assert.Equal(t, events[1].CreatedAt.Add(10*time.Minute), offered.ExpiresAt, "the time to pay counts from the offer")
		assert.False(t, events[2].CreatedAt.Before(events[1].CreatedAt.Add(time.Second)), "and so does a reminder")
		s.assertUnits(sku, client.Units{Held: 1})
	})
}

// The reply to whatever frees a unit comes after its commit, so the offer must be there by then.
func TestEveryWayOfFreeingAUnitServesTheLineAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		for way, free := range map[string]func(sku, holder string) string{
			"cancel": func(_, holder string) string { return answer(s.Cancel(ctx, holder)) },
			"change": func(sku, holder string) string {
				return answer(s.Change(ctx, holder, client.OrderChange{Items: lines(sku, 1)}))
			},
			"adjust": func(sku, _ string) string { return answer(s.Adjust(ctx, sku, client.StockChange{Delta: 1})) },
			"patch": func(sku, _ string) string {
				return answer(s.ChangeProduct(ctx, sku, client.ProductChange{Stock: new(int64(3))}))
			},
			"put": func(sku, _ string) string {
				return answer(s.PutProduct(ctx, sku, client.Offer{Name: "Ticket", Price: price, Currency: "CNY", Stock: 3}))
			},
			"restock": func(sku, holder string) string {
				must(s.MarkPaid(ctx, holder, unique("bank")))(t)
				return answer(s.Refund(ctx, holder, client.NewRefund{Items: lines(sku, 1), Restock: true, Amount: new(int64(0))}))
			},
		} {
			sku, holder := s.soldOut(client.Offer{Stock: 2})
			line := s.lineUp(sku, 1)
			require.Equal(t, "ok", free(sku, holder.ID), way)
			assert.Equal(t, client.Unpaid, s.order(line[0].ID).Status, way)
		}
	})
}

func TestUnitsGatherForTheFirstInLineUnlessItCanNeverHaveThem(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku := s.offer(client.Offer{Stock: 3, Waitlist: true})
		holders := []client.Order{s.create(s.one(sku)), s.create(s.one(sku)), s.create(s.one(sku))}
		line := s.lineUp(sku, 3, 1, 2)

		must(s.Cancel(ctx, holders[0].ID))(t)
		s.assertLine(line, "1", "2", "3")
		assert.Equal(t, "409 out_of_stock items[0].quantity", answer(s.Create(ctx, s.one(sku))), "no newcomer takes what gathers")
		assert.Equal(t, "409 out_of_stock items[0].quantity", answer(s.Change(ctx, holders[1].ID, client.OrderChange{Items: lines(sku, 2)})))

		must(s.MarkPaid(ctx, holders[1].ID, unique("bank")))(t)
		s.assertLine(line, "1", client.Unpaid, "2")
		must(s.Cancel(ctx, line[2].ID))(t)
		must(s.Cancel(ctx, holders[2].ID))(t)
		taken := s.create(s.one(sku)) // nobody in line can be served

		must(s.Adjust(ctx, sku, client.StockChange{Delta: 2}))(t)
		s.assertLine(line[:1], "1")
		must(s.Cancel(ctx, taken.ID))(t)
		s.assertLine(line[:1], client.Unpaid)
	})
}

func TestABuyerWhoCancelsAndOrdersAgainGoesToTheBack(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku, greedy := s.offer(client.Offer{Stock: 2, Waitlist: true}), s.buyer()
		all := client.NewOrder{Items: lines(sku, 2), Wait: 600}
		held := must(greedy.Create(ctx, all))(t)
		require.Equal(t, client.Unpaid, held.Status, "an order that can have its units does not wait")
		line := s.lineUp(sku, 2, 2)

		must(greedy.Cancel(ctx, held.ID))(t)
		assert.Equal(t, "409 out_of_stock items[0].quantity", answer(greedy.Create(ctx, client.NewOrder{Items: lines(sku, 1)})))
		s.assertLine(append(line, must(greedy.Create(ctx, all))(t)), client.Unpaid, "1", "2")
	})
}

func TestACustomerHasOnePlaceAndItCountsTowardsTheLimits(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku := s.offer(client.Offer{Waitlist: true, MaxPerCustomer: 2})
		request := s.one(sku)
		request.Wait = 600
		answers := together(6, func(i int) string { return answer(s.api(i).Create(ctx, request)) })
		assert.Equal(t, map[string]int{"ok": 1, "409 already_waiting wait": 5}, tally(answers))
		assert.Equal(t, "409 customer_limit items[0].quantity", answer(s.Create(ctx, client.NewOrder{CustomerID: s.customer, Items: lines(sku, 2)})))

		request.CustomerID, request.Key = unique("buyer"), unique("key")
		first, again := s.create(request), s.create(request)
		assert.Equal(t, []any{first.ID, 2}, []any{again.ID, int(again.Position)}, "a repeat keeps its place")
		assert.Len(t, s.orders("status", waitingStatus), 1)
		assert.EqualValues(t, 1, s.orders()[0].Position)
	})
}

// Without a limit, the shop's joins take no lock on their customers, and read only their places.
func TestACustomerHasOnePlaceInALineWithoutLimits(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku := s.offer(client.Offer{Waitlist: true})
		for range 5 {
			request := willWait(sku, 1)
			answers := together(6, func(i int) string { return answer(s.api(i).Create(ctx, request)) })
			assert.Equal(t, map[string]int{"ok": 1, "409 already_waiting wait": 5}, tally(answers))
		}

		limited := s.offer(client.Offer{Stock: 1, Waitlist: true, MaxPerCustomer: 1})
		request := willWait(limited, 1)
		s.create(request)
		s.create(willWait(sku, 1))
		assert.Equal(t, "409 customer_limit items[0].quantity", answer(s.Create(ctx, request)), "a limit counts also right after such a join")
	})
}

func TestAStreamFarBackInLineHearsOfEachMove(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		const ahead, clients = 1010, 10
		sku := s.offer(client.Offer{Waitlist: true})
		together(clients, func(i int) string {
			for range ahead / clients {
				assert.Equal(t, "ok", answer(s.api(i).Create(ctx, willWait(sku, 1))))
			}
			return ""
		})
		last := s.lineUp(sku, 1)[0]
		stream := s.stream(s.api(0).As(last.CheckoutToken()), last.ID)
		for served := range int64(3) {
			assert.Equal(t, ahead+1-served, must(stream.Next())(t).Position)
			must(s.Adjust(ctx, sku, client.StockChange{Delta: 1}))(t)
		}
	})
}

func TestWhatAWaitingOrderRefuses(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku, plain := s.offer(client.Offer{Waitlist: true}), s.stock(0)
		id := s.lineUp(sku, 1)[0].ID
		for _, got := range []string{
			answer(s.Pay(ctx, id, client.Checkout{Provider: "gateway"})), answer(s.MarkPaid(ctx, id, "bank")), answer(s.Complete(ctx, id)),
			answer(s.Extend(ctx, id, client.Deadline{ExpiresIn: 60})), answer(s.Change(ctx, id, client.OrderChange{Items: lines(sku, 2)})),
		} {
			assert.Equal(t, "409 order_waiting", got)
		}
		s.assertHistory(id, "order.created")

		with := func(edit func(*client.NewOrder)) string {
			request := willWait(sku, 1)
			edit(&request)
			return answer(s.Create(ctx, request))
		}
		assert.Equal(t, "422 invalid_request expires_at", with(func(o *client.NewOrder) { o.ExpiresAt = time.Now().Add(time.Hour) }))
		assert.Equal(t, "422 invalid_request payment", with(func(o *client.NewOrder) { o.Payment = &client.ShopPayment{Provider: "gateway", ID: "p"} }))
		assert.Equal(t, "422 invalid_request wait", with(func(o *client.NewOrder) { o.Items = append(o.Items, lines(plain, 1)...) }))
		assert.Equal(t, "409 out_of_stock items[0].quantity", with(func(o *client.NewOrder) { o.Items = lines(plain, 1) }), "the product has no list")
		assert.Equal(t, "409 out_of_stock items[0].quantity", with(func(o *client.NewOrder) { o.Wait = 0 }))
		assert.Equal(t, "422 invalid_request wait", answer(s.buyer().Create(ctx, client.NewOrder{Items: lines(sku, 1), Wait: 86401})))
		assert.Equal(t, "stock_in_use", client.Code(s.DeleteProduct(ctx, sku)))
	})
}

func TestAWaitEndsAtItsTimeAndALineWithItsSale(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		sku := s.offer(client.Offer{Waitlist: true})
		impatient := willWait(sku, 1)
		impatient.Wait = 1
		brief, line := s.create(impatient), s.lineUp(sku, 1, 1)
		awaitWaiting := func(count int64) {
			require.True(t, await(func() bool { return must(s.Listing(ctx, sku))(t).Waiting == count }))
		}
		awaitWaiting(2)
		must(s.ChangeProduct(ctx, sku, client.ProductChange{SaleEndsAt: new(time.Now().Add(time.Second))}))(t)
		awaitWaiting(0)
		for _, o := range append(line, brief) {
			assert.Equal(t, "not_served", s.order(o.ID).CloseReason)
			s.assertHistory(o.ID, "order.created", "order.closed")
		}
		assert.Equal(t, "409 not_on_sale items[0].sku", answer(s.Create(ctx, willWait(sku, 1))))
	})
}

func TestALineIsServedOnlyWhileItsProductIsOnSale(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		group := unique("show")
		sell := func(sku string, product, all bool) {
			must(s.PutGroup(ctx, group, client.Group{Name: "Show", OnSale: &all}))(t)
			must(s.ChangeProduct(ctx, sku, client.ProductChange{OnSale: &product}))(t)
		}
		must(s.PutGroup(ctx, group, client.Group{Name: "Show"}))(t)
		sku, holder := s.soldOut(client.Offer{Stock: 1, Group: group})
		line := s.lineUp(sku, 1, 1)
		sell(sku, false, true)
		must(s.Cancel(ctx, holder.ID))(t)
		s.assertLine(line, "1", "2")
		sell(sku, true, true)
		s.assertLine(line, client.Unpaid, "1")

		sell(sku, true, false)
		must(s.Cancel(ctx, line[0].ID))(t)
		s.assertLine(line, client.Closed, "1")
		sell(sku, true, true)
		assert.True(t, await(func() bool { return s.order(line[1].ID).Status == client.Unpaid }))
	})
}

func TestThoseWhoCameBeforeTheSaleAreDrawnOnceAndServedFirst(t *testing.T) {
	onBoth(t, func(t *testing.T, s shop) {
		const early, stock = 30, 3
		sku := s.offer(client.Offer{Stock: stock, Waitlist: true, SaleStartsAt: time.Now().Add(time.Hour)})
		line := s.lineUp(sku, slices.Repeat([]int64{1}, early)...)
		s.assertLine(line, slices.Repeat([]string{"0"}, early)...)
		streams := each(line, func(o client.Order) *client.Stream { return s.stream(s.As(o.CheckoutToken()), o.ID) })

		must(s.ChangeProduct(ctx, sku, client.ProductChange{SaleStartsAt: new(time.Now().Add(time.Second))}))(t)
		require.True(t, await(func() bool { return must(s.Product(ctx, sku))(t).Held == stock }))
		assert.EqualValues(t, early-stock+1, s.lineUp(sku, 1)[0].Position)
		positions := each(line, func(o client.Order) int { return int(s.order(o.ID).Position) })
		assert.False(t, slices.IsSorted(positions), "one draw in 10³¹ is in the order of joining")
		for i, position := range slices.Sorted(slices.Values(positions)) {
			assert.Equal(t, max(0, i+1-stock), position)
		}
		for i, stream := range streams { // each buyer is told without asking
			for o := must(stream.Next())(t); int(o.Position) != positions[i] || positions[i] == 0 && o.Status != client.Unpaid; {
				o = must(stream.Next())(t)
			}
		}
	})
}

func TestALargeReleaseIsServedInTurnWithEveryTimer(t *testing.T) {
	t.Parallel()
	for timer, settings := range map[string]func(*testing.T) stack.Env{
		"scan":  func(*testing.T) stack.Env { return stack.Env{"LAPSE_SWEEP_INTERVAL": "100ms"} },
		"redis": func(t *testing.T) stack.Env { return stack.Env{"LAPSE_REDIS_URL": harness.Redis(t)} },
	} {
		t.Run(timer, func(t *testing.T) {
			t.Parallel()
			const stock, buyers = 210, 220 // one transaction serves 200
			s := newShop(t, stack.Standalone(t, settings(t), stack.Env{"LAPSE_TIMER": timer}))
			sku, holder := s.soldOut(client.Offer{Stock: stock})
			line := together(buyers, func(int) client.Order { o, _ := s.Create(ctx, willWait(sku, 1)); return o })
			s.expire(holder.ID)
			require.True(t, await(func() bool { return must(s.Listing(ctx, sku))(t).Waiting == buyers-stock }))
			served := ids(must(client.All(ctx, s.Orders, query("status", client.Unpaid, "limit", "200")))(t))
			assert.ElementsMatch(t, ids(slices.DeleteFunc(line, func(o client.Order) bool { return o.Position > stock })), served)
		})
	}
}

func TestTheOperatorSeesEachLineAndHowLongItsBuyersWaited(t *testing.T) {
	t.Parallel()
	s := ownLapse(t, nil)
	sku, holder := s.soldOut(client.Offer{Stock: 1})
	line := s.lineUp(sku, 1, 1, 1)
	must(s.Cancel(ctx, holder.ID))(t)

	metrics := string(must(s.stack.APIs[0].Admin.Do(ctx, "GET", "/metrics", nil))(t).Body)
	assert.Contains(t, metrics, `lapse_line_length{sku="`+sku+`"} 2`)
	assert.Contains(t, metrics, "lapse_line_wait_seconds_count 1")
	waited := s.history(line[0].ID)[1].CreatedAt.Sub(line[0].CreatedAt)
	assert.Contains(t, string(s.get("/v1/stats").Body), `"offered":1,"wait_sum_ms":`+strconv.FormatInt(waited.Milliseconds(), 10))
}
