package order_test

import (
	"flag"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"lapse/shared/order"
)

// The model plays shops, buyers, staff, the timer and a provider that fails. Its files are:
//
//	actors, machinery    the moves: of people; of time, Lapse's processes and the network
//	database, provider   what the rules run between
//	judge, stock, money  the promises, checked from the feed and the provider's books

// TestMain makes the model repeatable. The -rapid flags override these.
func TestMain(m *testing.M) {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.steps": "120", "rapid.nofailfile": "true"}
	if os.Getenv("LAPSE_TEST_SOAK") == "1" {
		defaults["rapid.checks"] = "20000"
	}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func TestPromisesHoldInAnyInterleaving(t *testing.T) {
	t.Parallel()
	explore(t, seats, func(w *world) []func() {
		return []func(){
			w.createRarely, w.createRarely, w.pay, w.purchase, w.purchase, w.purchase, w.openingProceeds, w.buyerActs, w.buyerActs, w.callback, w.callback,
			w.shopActs, w.markPaid, w.amend, w.refund, w.refund, w.staffAct, w.staffAct, w.resolve, w.reconcile, w.editProduct,
			w.wait, oneOf(w, w.wait, w.stop), w.timerFires, w.timerFires, w.workersClaim, w.callProceeds, w.callProceeds, w.callProceeds, w.callProceeds,
			w.callFails, w.outage, w.catchUp,
		}
	},
		"closing to paid", "closing to closed", "paid to completed", "closed to paid", "closed after the grace period", "closed on an unknown payment",
		"stopped while an order was closing", "a reply was garbled", "marked paid with a trade", "already refunded when Lapse heard",
		"refunded: order_closed", "refunded: second_payment", "refunded: wrong_amount", "refunded on a retry", "refunded in part",
		"refunded by Lapse and by hand", "a refund failed late", "restocked", "changed after a payment was opened",
		"an implied close", "an implied creation of a changed order",
		"attention: refund_failed", "attention: refund_stuck", "attention: refund_yourself", "attention: possible_duplicate",
		"attention: payment_unsettled", "attention: refunded_elsewhere", "attention: disputed",
		"refused: payment_pending", "refused: refund_too_large", "refused: customer_limit", "refused: stock_in_use",
	)
}

func TestTheLineIsFairInAnyInterleaving(t *testing.T) {
	t.Parallel()
	explore(t, []string{drop}, func(w *world) []func() {
		return []func(){
			w.create, w.create, w.create, w.create, w.cancel, w.shopActs, w.amend, w.markPaid, w.refund, w.purchase, w.buyerActs, w.callback,
			w.editProduct, w.lockFront, w.serveIfDue, w.wait, w.timerFires, w.catchUp, w.callProceeds,
		}
	},
		"new to waiting", "waiting to unpaid", "waiting to closed", "served by the draw", "served several units", "served past one who wants too many",
		"units gathered for the first in line", "the line waited for a locked order", "the line waited for a stopped sale",
		"sent away at the end of the sale", "restocked", "changed", "closed to paid",
		"refused: out_of_stock", "refused: customer_limit", "refused: too_many_unpaid", "refused: already_waiting", "refused: not_on_sale",
	)
}

// explore makes random moves. Then the faults end, and every order must come to rest with its money right.
func explore(t *testing.T, wares []string, movesOf func(*world) []func(), cases ...string) {
	t.Helper()
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, wares, seen)
		moves := movesOf(w)
		t.Repeat(map[string]func(*rapid.T){"move": func(*rapid.T) {
			if oneOf(w, moves...)(); !w.oneIn(4) {
				w.commit()
			}
		}})
		w.comeToRest()
		w.checkKnown()
		for _, id := range w.ids {
			w.ask(id, "reconcile", (*order.Order).Reconcile)
		}
		w.comeToRest()
		w.checkBooks()
		for _, id := range w.ids {
			w.retryRefunds(id)
		}
		w.comeToRest()
		w.checkBooks()
	})
	t.Log(seen)
	for _, name := range cases {
		assert.True(t, t.Failed() || seen[name] > 0, "the run must reach the case %q", name)
	}
}

const drop = "drop"

var (
	openStatuses = []order.Status{order.Waiting, order.Unpaid, order.Closing}

	seats = []string{"stalls", "circle"}
	skus  = []string{"stalls", "circle", drop}
	show  = order.Group{ID: "show", MaxPerCustomer: 4, OnSale: true}
)

type world struct {
	database
	witness
	t      *rapid.T
	seen   map[string]int // over all runs
	wares  []string       // what most orders are for
	now    order.Instant
	minted int

	trades  []*trade
	batch   []request
	queued  []order.Task // for a worker
	opening []order.Task // creates that are on their way
	calls   []*call
}

func newWorld(t *rapid.T, wares []string, seen map[string]int) *world {
	w := &world{t: t, seen: seen, wares: wares, now: epoch}
	w.database = database{
		orders: map[string]*order.Order{}, products: map[string]*order.Product{}, units: map[[2]string]int64{}, revisions: map[string][]order.Revision{},
	}
	w.witness = witness{
		feed: map[string][]order.EventView{}, offers: map[string]order.Offer{}, turns: map[string][2]int64{},
		cancelled: map[string]bool{}, closes: map[string][]order.Answer{}, resolved: map[string]bool{},
	}
	for _, sku := range skus {
		offer := order.Offer{Price: 100, Currency: "USD", Stock: 6, OnSale: true, Group: show.ID}
		if sku == drop {
			offer.Stock, offer.Group, offer.Waitlist, offer.MaxPerCustomer, offer.SaleStartsAt = 3, "", true, 3, oneOf(w, 0, epoch+20*second)
		}
		w.products[sku], w.offers[sku] = &order.Product{SKU: sku, Offer: offer}, offer
	}
	w.doAlone(&order.Create{Author: order.Author{Actor: order.ActorShop}, CustomerID: "ann", Lines: lines{of(2, seats[0])}})
	return w
}

// choose scrambles what it draws: rapid favours small numbers, which would starve the later choices.
func (w *world) choose(count int) int {
	const goldenRatio = 0x9E3779B97F4A7C15
	return int((anyNumber.Draw(w.t, "choice") * goldenRatio >> 33) % uint64(count))
}

var anyNumber = rapid.Uint64()

func oneOf[T any](w *world, choices ...T) T { return choices[w.choose(len(choices))] }

func (w *world) oneIn(times int) bool { return w.choose(times) == times-1 }

// anyOrder is mostly one in that status, if there is one.
func (w *world) anyOrder(status order.Status) string {
	if fitting := slices.DeleteFunc(slices.Clone(w.ids), func(id string) bool { return w.shown(id).Status != status }); len(fitting) > 0 && !w.oneIn(5) {
		return oneOf(w, fitting...)
	}
	return oneOf(w, w.ids...)
}

func (w *world) newID() string {
	w.minted++
	return "id" + strconv.Itoa(w.minted)
}

func (w *world) seenIf(happened bool, name string) {
	if happened {
		w.seen[name]++
	}
}
