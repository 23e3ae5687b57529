package order_test

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/stretchr/testify/require"

	"lapse/shared/order"
)

// database is the model's store. Like the real one, it gives a unit of work only the rows that its commands ask for,
// and takes back only the journal.
type database struct {
	orders    map[string]*order.Order
	ids       []string
	products  map[string]*order.Product
	units     map[[2]string]int64 // by customer and SKU
	revisions map[string][]order.Revision
	locked    string // an order that another transaction holds, as far as serving a line goes
}

// request is a command, and what its caller does with the outcome.
type request struct {
	command order.Command
	then    func(order.Outcome)
}

// do runs a command in the next unit of work.
func (w *world) do(command order.Command, then func(order.Outcome)) {
	w.batch = append(w.batch, request{command, then})
}

// doAlone runs a command now, in a unit of its own.
func (w *world) doAlone(command order.Command) (outcome order.Outcome) {
	w.commit()
	w.do(command, func(o order.Outcome) { outcome = o })
	w.commit()
	return outcome
}

func (w *world) commit() {
	batch := w.batch
	if w.batch = nil; len(batch) == 0 {
		return
	}
	u := order.NewUnit(policy, w.newID, func() uint64 { return uint64(w.choose(1<<30))<<8 + uint64(w.minted) })
	u.Now, u.Groups[show.ID] = w.now, &show
	w.load(u, batch)
	outcomes := make([]order.Outcome, len(batch))
	for i, r := range batch {
		outcomes[i] = r.command.Run(u)
	}
	toServe := slices.Compact(slices.Sorted(slices.Values(u.LinesToServe())))
	journal := w.save(u)
	for _, sku := range toServe {
		w.serve(u, sku)
	}
	served := w.save(u)
	for sku, p := range u.Products {
		w.products[sku].ServeAt = p.ServeAt
	}
	w.judge(journal, served)
	for i, r := range batch {
		if outcomes[i].Refusal != nil {
			w.t.Log("    refused: ", outcomes[i].Refusal)
			w.seen["refused: "+string(codeOf(outcomes[i].Refusal))]++
		}
		r.then(outcomes[i])
	}
}

func (w *world) load(u *order.Unit, batch []request) {
	for _, r := range batch {
		if id := r.command.OrderToLock(); id != "" {
			u.Orders[id] = w.orders[id]
		}
	}
	for _, r := range batch {
		needs := r.command.Needs(u)
		for _, sku := range needs.SKUs {
			w.loadProduct(u, sku)
		}
		if needs.Counted || needs.Waits || u.MayBeLimited(needs.SKUs) {
			u.Holdings[needs.CustomerID] = w.holdingsOf(needs.CustomerID)
		}
	}
}

func (w *world) loadProduct(u *order.Unit, sku string) *order.Product {
	if u.Products[sku] == nil {
		u.Products[sku] = new(*w.products[sku])
	}
	p := u.Products[sku]
	if line := w.storedLine(sku); len(line) > 0 && p.Available() > 0 {
		p.SmallestWait = slices.MinFunc(line, func(a, b order.Waiter) int { return cmp.Compare(a.Quantity, b.Quantity) }).Quantity
	}
	return p
}

func (d *database) holdingsOf(customer string) *order.Holdings {
	holdings := order.NewHoldings()
	for _, o := range d.orders {
		if o.CustomerID == customer && slices.Contains(openStatuses, o.Status) {
			holdings.AddOpen(o.ID, o.Status, o.Items)
		}
	}
	for sku, p := range d.products {
		holdings.Units[sku] += d.units[[2]string{customer, sku}]
		holdings.Groups[sku] = p.Group
	}
	return holdings
}

func (d *database) storedLine(sku string) (line []order.Waiter) {
	for _, id := range d.ids {
		if o := d.orders[id]; o.Status == order.Waiting && o.Items[0].SKU == sku {
			line = append(line, order.Waiter{OrderID: id, Quantity: o.Items[0].Quantity})
		}
	}
	slices.SortStableFunc(line, func(a, b order.Waiter) int { return cmp.Compare(d.orders[a.OrderID].Place, d.orders[b.OrderID].Place) })
	return line
}

func (w *world) serve(u *order.Unit, sku string) {
	if p := cmp.Or(u.Products[sku], w.products[sku]); p.Waiting == 0 && p.ServeAt == 0 {
		return
	}
	p := w.loadProduct(u, sku)
	count, maxQuantity := u.Front(p)
	front := slices.DeleteFunc(w.storedLine(sku), func(waiter order.Waiter) bool { return waiter.Quantity > maxQuantity })
	front = front[:min(count, len(front))]
	for _, waiter := range front {
		if waiter.OrderID != w.locked {
			u.Orders[waiter.OrderID] = w.orders[waiter.OrderID]
		}
	}
	u.Serve(p, front)
}

func (w *world) save(u *order.Unit) order.Journal {
	journal := u.Journal
	u.Journal = order.Journal{}
	for _, id := range journal.Touched {
		if w.orders[id] == nil {
			w.ids = append(w.ids, id)
		}
		o := u.Orders[id].Clone()
		if w.orders[id] = o; len(o.Payments) > 0 && w.minted%4 == 0 { // not every time, which would double the test's
			stored, err := json.Marshal(o.Money)
			require.NoError(w.t, err)
			o.Money = order.Money{}
			require.NoError(w.t, json.Unmarshal(stored, &o.Money))
		}
	}
	for _, revision := range journal.Revisions {
		w.revisions[revision.OrderID] = append(w.revisions[revision.OrderID], revision)
	}
	for _, edit := range journal.Edits {
		w.products[edit.SKU].Offer = *edit.After
	}
	for _, m := range journal.Moves {
		w.products[m.SKU].Add(m)
		w.units[[2]string{m.CustomerID, m.SKU}] += m.Net(order.Sold) * m.Quantity
	}
	return journal
}

// show makes an event's view from the rows as they are now.
func (d *database) show(event order.Event) order.EventView {
	o := d.orders[event.OrderID]
	record := order.Record{Event: event, Order: o, Contents: &o.Contents}
	for _, revision := range slices.Backward(d.revisions[o.ID]) {
		if event.Sequence < revision.Until {
			record.Contents = &revision.Contents
		}
	}
	return record.View("")
}
