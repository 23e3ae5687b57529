package fault_test

import (
	"crypto/rand"
	mathrand "math/rand/v2"
	"sync"
	"time"

	"lapse/test/client"
)

// buyer is one order's life in the mixed load. Its choices follow from the seed and its number.
type buyer struct {
	*load
	*story
	random *mathrand.Rand
	order  client.Order
}

func (l *load) mixedBuyer(seed, longestHold int) func(number int, created func()) {
	return func(number int, created func()) {
		b := &buyer{load: l, random: mathrand.New(mathrand.NewPCG(uint64(seed), uint64(number)))}
		b.story = l.begin(b.chooseOrder(longestHold))
		b.abandons = b.chance(10)
		var accepted bool
		b.order, accepted = l.create(b.story)
		created()
		if !accepted {
			return
		}
		if b.chance(3) {
			l.create(b.story)
		}
		var acting sync.WaitGroup
		for _, act := range b.chooseActions() {
			acting.Go(act)
		}
		acting.Wait()
	}
}

func (b *buyer) chance(percent int) bool { return b.random.IntN(100) < percent }

func (b *buyer) chooseOrder(longestHold int) client.NewOrder {
	request := client.NewOrder{ExpiresIn: int64(1 + b.random.IntN(longestHold))}
	var units int64
	add := func(sku string) {
		line := client.Line{SKU: sku, Quantity: 1 + b.random.Int64N(3)}
		request.Items, units = append(request.Items, line), units+line.Quantity
	}
	for _, i := range b.random.Perm(len(plentiful))[:1+b.random.IntN(2)] {
		add(plentiful[i])
	}
	if b.chance(4) {
		add(scarce)
	}
	if b.chance(3) {
		request.Payment = &client.ShopPayment{Provider: "gateway", ID: rand.Text()}
		b.gateway.Open(request.Payment.ID, units*price, currency)
	}
	return request
}

// chooseActions gives nothing to do, one thing, or two that race each other.
func (b *buyer) chooseActions() (actions []func()) {
	if shops := b.request.Payment; shops != nil {
		// The shop's own payment never expires, so it can be paid after a close that the provider did not answer.
		pay := b.choosePayment()
		return []func(){b.at(b.order.ExpiresAt.Add(between(b.random, -time.Second, 2*closeGrace)), func() { pay(shops.ID) })}
	}
	count := 0
	if b.chance(55) {
		count++
		if b.chance(25) {
			count++
		}
	}
	for _, i := range b.random.Perm(4)[:count] {
		switch moment := b.chooseMoment(); i {
		case 0:
			pay := b.choosePayment()
			actions = append(actions, func() {
				if id, opened := b.openPayment(b.story, b.order.ID); opened {
					b.at(moment, func() { pay(id) })()
				}
			})
		case 1:
			actions = append(actions, b.at(moment, func() { b.markPaid(b.story, b.order.ID) }))
		case 2:
			actions = append(actions, b.at(moment, func() { b.cancel(b.story, b.order.ID) }))
		default:
			to := b.order.ExpiresAt.Add(between(b.random, -time.Second, 3*time.Second)).Truncate(time.Millisecond)
			actions = append(actions, b.at(moment, func() { b.extend(b.story, b.order.ID, to) }))
		}
	}
	return actions
}

// chooseMoment is as often within 100 ms of the deadline as anywhere before it.
func (b *buyer) chooseMoment() time.Time {
	if b.chance(50) {
		return b.order.ExpiresAt.Add(between(b.random, -100*time.Millisecond, 100*time.Millisecond))
	}
	return b.order.CreatedAt.Add(between(b.random, 0, time.Duration(b.request.ExpiresIn)*time.Second))
}

// choosePayment pays in full or too little, with its callback lost, sent or doubled.
func (b *buyer) choosePayment() func(paymentID string) {
	amount, callbacks := b.order.Amount, b.random.IntN(3)
	if b.chance(8) {
		amount--
	}
	return func(paymentID string) { b.payProvider(paymentID, amount, callbacks) }
}

func (b *buyer) at(moment time.Time, act func()) func() {
	return func() {
		if b.sleep(time.Until(moment)) {
			act()
		}
	}
}
