package order

import (
	"fmt"
	"slices"
	"time"
)

// ServedAtOnce bounds the orders that one unit of work serves, or sends away, from one line.
const ServedAtOnce = 200

// Place orders a line: the lowest is served first. Its upper half numbers a block of the line. The store counts the
// orders in each block, so that telling a position reads the counts and one block, and not the whole line.
//
// Whoever joins before the sale gets a random place in the first blocks. That is the draw: it is made once, and
// sorting by random numbers makes every order of them equally likely. Later places are given in turn.
type Place int64

const (
	blockShift     = 32
	drawnBlocks    = 256
	placesPerBlock = 256
)

// Block is the number of the place's block, from 1.
func (p Place) Block() int64 { return int64(p >> blockShift) }

// FirstPlace is the lowest place of a block.
func FirstPlace(block int64) Place { return Place(block << blockShift) }

// Waiter is an order in line.
type Waiter struct {
	OrderID  string
	Quantity int64
}

// keptForLine reports whether somebody in line could still be served, so that no newcomer may take a unit.
func (p *Product) keptForLine() bool { return p.Waiting > 0 && p.SmallestWait <= p.Unsold() }

// mustWait reports whether a new order that is willing to wait has to.
func (s Step) mustWait(o *Order) (bool, error) {
	if len(o.Items) != 1 {
		return false, Invalid("wait", "needs an order for exactly one product")
	}
	item := o.Items[0]
	if waiting := s.Holdings[o.CustomerID].Places[item.SKU]; waiting != "" {
		return false, &Error{
			Code: CodeAlreadyWaiting, Field: "wait", SKU: item.SKU, OrderID: waiting,
			Message: fmt.Sprintf("the customer already waits for %q, with order %s", item.SKU, waiting),
		}
	}
	p := s.Products[item.SKU]
	return p.Waitlist && (s.Now < p.SaleStartsAt || item.Quantity > p.Available() || p.keptForLine()), nil
}

// join puts a new order in line, and returns its position, or 0 while the draw is not shown.
func (o *Order) join(s Step, hold, wait time.Duration) (position int64) {
	item := o.Items[0]
	p := s.Products[item.SKU]
	o.Hold, o.ExpiresAt = hold, s.Now.Add(wait)
	if s.Now < p.SaleStartsAt {
		o.Place = FirstPlace(1) + Place(s.Draw()%(drawnBlocks<<blockShift))
	} else {
		o.Place = FirstPlace(1+drawnBlocks+p.Joined/placesPerBlock) + Place(p.Joined%placesPerBlock)
		position = p.Waiting + 1
	}
	if p.Waiting == 0 || item.Quantity < p.SmallestWait {
		p.SmallestWait = item.Quantity
	}
	s.Holdings[o.CustomerID].Places[item.SKU] = o.ID
	s.moveItems(o, OnShelf, Awaited)
	p.ServeAt = earliest(p.ServeAt, p.nextChangeOfSale(s.Now))
	return position
}

// nextChangeOfSale is when the sale next starts or ends, if anybody is waiting for that.
func (p *Product) nextChangeOfSale(now Instant) Instant {
	switch {
	case p.Waiting == 0:
		return 0
	case now < p.SaleStartsAt:
		return p.SaleStartsAt
	default:
		return p.SaleEndsAt
	}
}

// Front tells which orders Serve needs: the first count of those in line that want maxQuantity units at most.
func (u *Unit) Front(p *Product) (count int, maxQuantity int64) {
	switch {
	case p.Waiting > 0 && p.SaleEndsAt.Reached(u.Now):
		return ServedAtOnce, MaxQuantity
	case u.stopped(p), u.Now < p.SaleStartsAt, p.Available() == 0, !p.keptForLine():
		return 0, 0
	default:
		return int(min(p.Available(), ServedAtOnce)), p.Unsold()
	}
}

// Serve gives free units to the front of a product's line, strictly in order, or sends the front away if the sale has
// ended. The unit has those of the front's orders that were not locked. What Serve cannot do now, it leaves due at once.
func (u *Unit) Serve(p *Product, front []Waiter) {
	ended, stoppedShort := p.SaleEndsAt.Reached(u.Now), false
	for _, waiter := range front {
		if stoppedShort = !ended && waiter.Quantity > p.Available(); stoppedShort {
			break // units gather for this one, and the next release looks again
		}
		if u.Orders[waiter.OrderID] == nil {
			break
		}
		(&Change{OrderID: waiter.OrderID, Cause: Itself(ByTimer), Rule: func(o *Order, s Step) Result {
			switch o.Settle(s); {
			case o.Status != Waiting:
			case ended:
				o.beginClose(s, NotServed)
			default:
				o.offer(s)
			}
			return Result{}
		}}).Run(u)
	}
	p.ServeAt = p.nextChangeOfSale(u.Now)
	if more, _ := u.Front(p); more > 0 && len(front) > 0 && !stoppedShort {
		p.ServeAt = u.Now
	}
}

func (o *Order) offer(s Step) {
	o.moveDeadline(s.Now.Add(o.Hold))
	o.Status, o.OfferedAt = Unpaid, s.Now
	s.moveItems(o, Awaited, Held)
	o.record(s, Event{Type: EventOffered})
}

// ServeLine is the command for a line that is due. It only has the product locked: every unit of work ends by
// serving the lines that need it.
type ServeLine struct{ SKU string }

// OrderToLock implements Command.
func (ServeLine) OrderToLock() string { return "" }

// Needs implements Command.
func (c ServeLine) Needs(*Unit) Needs { return Needs{SKUs: []string{c.SKU}} }

// Run implements Command.
func (ServeLine) Run(*Unit) Outcome { return Outcome{} }

// ChangesLines reports whether the journal has an order join a line or leave it.
func (j *Journal) ChangesLines() bool {
	return slices.ContainsFunc(j.Moves, func(m Move) bool { return m.Net(Awaited) != 0 })
}

// LinesToServe lists the products whose lines the journal's work may have let move, or that are due.
func (u *Unit) LinesToServe() (skus []string) {
	for _, m := range u.Moves {
		// A sale can put the first in line out of reach, and so let the next one have the units that had gathered.
		if m.To == OnShelf || m.To == Sold {
			skus = append(skus, m.SKU)
		}
	}
	for _, edit := range u.Edits {
		skus = append(skus, edit.SKU)
	}
	for sku, p := range u.Products {
		if p.ServeAt.Reached(u.Now) {
			skus = append(skus, sku)
		}
	}
	return skus
}
