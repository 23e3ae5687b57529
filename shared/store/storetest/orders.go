package storetest

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lapse/shared/order"
	"lapse/shared/store"
	"lapse/shared/store/customers"
	"lapse/shared/store/history"
	"lapse/shared/store/orders"
	"lapse/shared/store/products"
)

// assertStored compares the database with the orders that were just saved, and with their new events.
func (f *Fixture) assertStored(d done) {
	f.Helper()
	for _, o := range d.orders {
		assert.Equal(f, o, f.load(o.ID))
	}
	f.assertEvents(d.events)
}

func (f *Fixture) assertEvents(events []order.Event) []order.Record {
	f.Helper()
	var keys []order.EventKey
	for _, event := range events {
		keys = append(keys, event.EventKey)
	}
	records, err := history.Read(f.Context(), f.Store, keys)
	require.NoError(f, err)
	require.Len(f, records, len(keys))
	for i, record := range records {
		assert.Equal(f, events[i], record.Event)
	}
	return records
}

func roundTrip(f *Fixture) {
	f.stock(10, "tea", "cup")
	create := withPayment(buying(strings.Repeat("😀", 128), 2, "tea", "cup"), strings.Repeat("p", 64))
	create.Reference, create.Key, create.Trace = strings.Repeat("📦", 128), order.HashKey("🔑"), "00-trace"
	create.Description, create.Metadata = "it's \\ \"?\" @name \x00 订单", json.RawMessage(`{"z":12345678901234567890,"a":[1.50,null,"é"]}`)
	create.Reminders = []order.Reminder{{Name: "soon", After: 1}, {Name: "last", Before: 5, Always: true}}
	first := f.do(Epoch, &create)
	f.assertStored(first)
	created := first.orders[0]

	opened := order.Opened{Link: order.Link{Params: map[string]string{"paySign": "a+b/c="}}, LinkLife: time.Minute, Handle: "handle"}
	f.assertStored(f.change(func(o *order.Order, s order.Step) error { return o.LearnOpened(s, create.Payment.ID, opened) }, created))
	f.assertStored(f.changeAt(Epoch+1000, func(o *order.Order, s order.Step) error { return o.Extend(s, order.Deadline{In: time.Minute}) }, created))
	f.assertStored(f.failRefund(Epoch+1001, created))
	f.assertStored(f.changeAt(Epoch+1002, markPaid, created))
	f.assertStored(f.changeAt(Epoch+2000, complete, created))
	f.assertEvents(first.events)
	assert.Equal(f, order.Units{Sold: 2}, f.units("cup"))

	found, err := orders.Get(f.Context(), f.Store, "missing", created.ID)
	require.NoError(f, err)
	require.Len(f, found, 1)
	found, err = orders.Get(f.Context(), f.Store)
	require.NoError(f, err)
	assert.Empty(f, found)
	records, err := history.Read(f.Context(), f.Store, []order.EventKey{
		{OrderID: created.ID, Sequence: 2}, {OrderID: created.ID, Sequence: 99}, {OrderID: "missing", Sequence: 1}, {OrderID: created.ID, Sequence: 1},
	})
	require.NoError(f, err)
	require.Len(f, records, 2)
	assert.Equal(f, []order.EventType{order.EventPaymentOpened, order.EventCreated}, []order.EventType{records[0].Type, records[1].Type})
}

// fill gives every field below a value that is not zero, and differs from those before.
func fill(v reflect.Value, count *int64) {
	*count++
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, count)
		}
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[json.RawMessage]() {
			v.SetBytes([]byte(strconv.FormatInt(*count, 10)))
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), count)
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"key": strconv.FormatInt(*count, 10)}))
	case reflect.String:
		v.SetString("t" + strconv.FormatInt(*count, 10))
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(*count)
	}
}

// A field that is added to an order, and that an insert or an update leaves out, fails this.
func everyFieldIsStored(f *Fixture) {
	var first, second order.Order
	count := int64(Epoch / 1000)
	fill(reflect.ValueOf(&first).Elem(), &count)
	fill(reflect.ValueOf(&second).Elem(), &count)
	first.ID, first.Key = store.NewID(Epoch), order.HashKey("key")
	second.Terms = first.Terms
	first.Status, first.CloseReason, first.ClosedBy = order.Closing, order.Expired, order.ByTimer
	second.Status, second.CloseReason, second.ClosedBy = order.Closed, order.Cancelled, order.ByRequest
	for _, o := range []*order.Order{&first, &second} {
		require.NoError(f, f.Store.Transact(f.Context(), func(tx *store.Tx) error {
			set := orders.Set{}
			if _, err := set.Lock(tx, []string{o.ID}, store.WaitForLocks); err != nil {
				return err
			}
			_, err := set.Save(tx, Policy, []*order.Order{o})
			return err
		}))
		assert.Equal(f, o, f.load(o.ID))
	}
}

func eventsKeepTheirContents(f *Fixture) {
	f.stock(10, "tea")
	first := f.do(Epoch, creating([]order.Create{buying("ann", 1, "tea"), buying("bob", 1, "tea")})...)
	edited, lapsed, events := first.orders[0], first.orders[1], first.events
	for _, quantity := range []int64{2, 3} {
		lines := []order.Line{{SKU: "tea", Quantity: quantity}}
		events = append(events, f.do(Epoch+1, &order.Change{OrderID: edited.ID, Cause: byShop, Lines: lines, Rule: func(o *order.Order, s order.Step) order.Result {
			return o.Amend(s, order.Amendment{Lines: &lines})
		}}).events...)
	}
	events = append(events, f.changeAt(Epoch.Add(time.Hour), settle, edited, lapsed).events...)
	f.assertEvents(events)

	// Late money makes the order store the close that it had implied.
	late := f.changeAt(Epoch.Add(2*time.Hour), func(o *order.Order, s order.Step) error { _ = markPaid(o, s); return nil }, lapsed)
	var amounts []int64
	for _, record := range f.assertEvents(append(events, late.events...)) {
		amounts = append(amounts, record.Contents.Amount)
	}
	assert.Equal(f, []int64{100, 100, 200, 300, 300, 100, 100}, amounts)
}

func differentChanges(f *Fixture) {
	f.stock(1000, "a", "b", "c")
	var creates []order.Create
	for i := range 400 { // more different values than one statement takes
		creates = append(creates, buying("ann", 1, "a", []string{"b", "c"}[i%2]))
	}
	created := f.Create(Epoch, creates...)
	ids := idsOf(created)
	saved := f.change(func(o *order.Order, s order.Step) error {
		switch i := slices.Index(ids, o.ID); i % 4 {
		case 0:
			return cancel(o, s)
		case 1:
			return markPaid(o, s)
		case 2:
			return o.Extend(s, order.Deadline{In: time.Duration(i) * time.Second})
		default:
			return nil
		}
	}, created...)

	f.assertStored(saved)
	var due []orders.Due
	for _, o := range saved.orders {
		if o.Status == order.Unpaid {
			due = append(due, orders.Due{ID: store.ID(o.ID), DueAt: o.ExpiresAt})
		}
	}
	stored, err := orders.DueOf(f.Context(), f.Store, store.IDs(ids))
	require.NoError(f, err)
	assert.ElementsMatch(f, due, stored)
	assert.Equal(f, []order.Units{{Held: 200, Sold: 100}, {Held: 100}, {Held: 100, Sold: 100}}, []order.Units{f.units("a"), f.units("b"), f.units("c")})
}

func lockHoldings(tx *store.Tx, ids, skus, groups []string) (map[string]*order.Holdings, error) {
	found, query := customers.Query(tx.Conn, ids, skus, groups)
	return found, errors.Join(tx.Run(customers.LockQuery(tx, ids), query), customers.FindGroups(tx, found))
}

func (f *Fixture) named(names ...order.Name) (ids []string) {
	f.Helper()
	require.NoError(f, f.Store.Read(f.Context(), func(db store.Conn) error {
		return db.Run(orders.NamedQueries(db, names, func(o *order.Order) { ids = append(ids, o.ID) })...)
	}))
	return ids
}

func namesAreBytes(f *Fixture) {
	names := []string{
		"key", "Key", "key ", " key", "kéy", "ke\u0301y", "key\x00", "key\x00a", "😀", "😁", "ß", "ss", "k%", "k_y",
		"1", "01", "1.0", `'`, `\`, `\'`, "?", "@key",
	}
	var creates []order.Create
	for _, name := range names {
		create := withPayment(Bare(name), strconv.QuoteToASCII(name))
		create.Key, create.Reference = order.HashKey(name), name
		creates = append(creates, create)
	}
	for i, o := range f.Create(Epoch, creates...) {
		name, only := names[i], []string{o.ID}
		assert.Equal(f, o, f.load(o.ID))
		require.Len(f, o.Names(), 3)
		for _, taken := range o.Names() {
			assert.Equal(f, only, f.named(taken, order.Name{Kind: taken.Kind, Text: "free"}), "%q", taken)
		}
		assert.Equal(f, only, f.list(orders.Filter{CustomerID: name}), "%q", name)
		assert.Equal(f, only, f.list(orders.Filter{Reference: name}), "%q", name)
	}
	assert.Empty(f, f.named())

	for code, taken := range map[order.Code]order.Create{
		order.CodeKeyReused:          {Key: order.HashKey("key"), Fingerprint: "another"},
		order.CodeDuplicateReference: {Draft: order.Draft{Reference: "key"}},
		order.CodeDuplicatePayment:   {Draft: order.Draft{Amount: 1, Payment: creates[0].Payment}},
	} {
		var refusal *order.Error
		_, err := f.tryCreate(Epoch, taken)
		require.ErrorAs(f, err, &refusal)
		assert.Equal(f, code, refusal.Code)
	}
	id := f.Create(Epoch, Bare("ann"), Bare("ann"))[0].ID // no name is not a name
	for _, near := range []string{id + "\x00", id + " ", id + "A", id[:len(id)-1], strings.ToLower(id)} {
		found, err := orders.Get(f.Context(), f.Store, near)
		require.NoError(f, err)
		assert.Empty(f, found, "%q", near)
	}
	assert.Len(f, f.list(orders.Filter{}), len(names)+2)
}

func holdings(f *Fixture) {
	_, err := products.PutGroup(f.Context(), f.Store, order.Group{ID: "set", Name: "Set"}, nil)
	require.NoError(f, err)
	f.stock(100, "tea", "other")
	cup := offerOf("cup", 100)
	cup.Group = "set"
	f.do(Epoch, putting("cup", cup))
	created := f.Create(Epoch, buying("ann", 1, "tea", "cup"), buying("ann", 2, "tea", "cup", "other"), buying("ann", 4, "tea"),
		withPayment(buying("ann", 8, "tea"), "p"), buying("Ann", 16, "tea"))
	f.change(markPaid, created[1])
	f.change(cancel, created[2], created[3]) // the second is only closing
	require.NoError(f, f.Store.Transact(f.Context(), func(tx *store.Tx) error {
		got, err := lockHoldings(tx, []string{"ann", "bob"}, []string{"tea"}, []string{"set"})
		require.NoError(f, err)
		assert.Equal(f, &order.Holdings{
			Units: map[string]int64{"tea": 11, "cup": 3}, Groups: map[string]string{"tea": "", "cup": "set"}, Places: map[string]string{},
			OpenOrders: 2, OpenUnits: 10,
		}, got["ann"])
		assert.Empty(f, got["bob"].Units)
		return nil
	}))
}
