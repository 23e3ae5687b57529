package storetest

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/shared/store/lines"
	"lapse/shared/store/orders"
	"lapse/shared/store/products"
)

func (f *Fixture) stockWithLine(sku string, stock int64) {
	offer := offerOf(sku, stock)
	offer.Waitlist = true
	f.do(Epoch, putting(sku, offer))
}

func (f *Fixture) soldOutWithLine(sku string, stock int64) (holder *order.Order) {
	f.stockWithLine(sku, stock)
	return f.Create(Epoch, buying("holder", stock, sku))[0]
}

func (f *Fixture) join(sku string, count int) []*order.Order {
	creates := make([]order.Create, count)
	for i := range creates {
		creates[i] = buying("buyer-"+strconv.Itoa(i), 1, sku)
		creates[i].Wait = time.Hour
	}
	return f.Create(Epoch, creates...)
}

func linesKeepTheirOrder(f *Fixture) {
	const stock, buyers = order.ServedAtOnce + 50, 900 // several blocks, and more than one transaction serves
	holder := f.soldOutWithLine("seat", stock)
	line := f.join("seat", buyers)
	assertPositions := func() {
		f.Helper()
		want := map[string]int64{}
		for i, o := range line {
			want[o.ID] = int64(i + 1)
		}
		got, err := lines.Positions(f.Context(), f.Store, line)
		require.NoError(f, err)
		assert.Equal(f, want, got)
		for _, last := range []int{1, 10} { // counted, and read with a block whose earlier ones are only summed
			asked, wantOfThose := line[len(line)-last:], map[string]int64{}
			for _, o := range asked {
				wantOfThose[o.ID] = want[o.ID]
			}
			some, err := lines.Positions(f.Context(), f.Store, asked)
			require.NoError(f, err)
			assert.Equal(f, wantOfThose, some)
		}
	}
	assertPositions()
	f.change(cancel, line[200:600]...)
	line = slices.Delete(line, 200, 600)
	assertPositions()

	f.change(cancel, holder)
	assert.Equal(f, order.Units{Held: order.ServedAtOnce, Waiting: 300, Joined: buyers}, f.units("seat"))
	_, err := f.tryCreate(Epoch, buying("newcomer", 1, "seat"))
	assert.ErrorContains(f, err, "waiting list", "the units that are left over are not for the taking")
	due, err := products.LinesDue(f.Context(), f.Store, Epoch+1, 10)
	require.NoError(f, err)
	require.Len(f, due, 1)
	assert.Equal(f, []bool{false, true}, f.which(products.LineDue(due[0].ServeAt-1), products.LineDue(due[0].ServeAt)))

	f.do(Epoch+1, order.ServeLine{SKU: "seat"})
	assert.ElementsMatch(f, idsOf(line[:stock]), f.list(orders.Filter{Status: order.Unpaid, Limit: buyers}))
	line = line[stock:]
	assertPositions()
	due, err = products.LinesDue(f.Context(), f.Store, Epoch.Add(time.Hour), 10)
	require.NoError(f, err)
	assert.Empty(f, due)
	assert.Equal(f, []bool{false}, f.which(products.LineDue(Epoch.Add(time.Hour))))
}

// The units are freed alone, beside a buyer who leaves the line, and in a crowd: each is stored in its own way.
func aUnitServesTheLineAsItHasLeftIt(f *Fixture) {
	for _, c := range []struct{ lapsing, leaving int }{{1, 0}, {3, 0}, {1, 1}, {3, 2}, {60, 0}, {60, 2}} {
		sku, stock := fmt.Sprintf("seat-%d-%d", c.lapsing, c.leaving), int64(c.lapsing)
		f.stockWithLine(sku, stock)
		holders := f.Create(Epoch, slices.Repeat([]order.Create{buying("holder", 1, sku)}, c.lapsing)...)
		line := f.join(sku, c.leaving+c.lapsing+1)

		var offered []string
		for _, event := range f.change(cancel, slices.Concat(holders, line[:c.leaving])...).events {
			if event.Type == order.EventOffered {
				offered = append(offered, event.OrderID)
			}
		}
		last := line[len(line)-1:]
		assert.Equal(f, idsOf(line[c.leaving:len(line)-1]), offered, sku)
		assert.Equal(f, order.Units{Held: stock, Waiting: 1, Joined: int64(len(line))}, f.units(sku), sku)
		positions, err := lines.Positions(f.Context(), f.Store, last)
		require.NoError(f, err)
		assert.Equal(f, map[string]int64{last[0].ID: 1}, positions, sku)
	}
}
