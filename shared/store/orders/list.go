package orders

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"gorm.io/gorm"

	"lapse/shared/order"
	"lapse/shared/store"
)

// Filter chooses orders. Zero fields choose all.
type Filter struct {
	Status           order.Status
	CustomerID       string
	Reference        string
	PaymentReference string // the provider's transaction number, or the payment's id
	Bought           string // a SKU
	NeedsAttention   *bool
	CreatedAfter     order.Instant
	CreatedBefore    order.Instant
	BeforeID         string // where the previous page ended
	Limit            int    // required
	// Uncounted, if set, holds while changes are missing from the blocks. A list that needs those then gets ErrUncounted.
	Uncounted store.Condition
}

// ErrUncounted means that a list by status has to wait for the feed.
var ErrUncounted = errors.New("the counts by status are behind")

// Page returns orders as stored, newest first, and reports whether more follow. It also ends at store.PageBytes, since
// large orders would be too much to hold. By status alone, it finds what the feed has numbered.
func Page(ctx context.Context, s *store.Store, f Filter) (page []order.Snapshot, more bool, err error) {
	limit := f.Limit
	f.Limit++ // one more shows whether another page follows
	if f.onlyCustomer() {
		// Most customers' orders fit on a page, and then the order in which the index has them is no obstacle.
		page, more, err = readPage(ctx, s, limit, f.anyOfCustomer)
		if err != nil || !more {
			slices.SortFunc(page, func(a, b order.Snapshot) int { return strings.Compare(b.ID, a.ID) })
			return page, false, err
		}
	}
	return readPage(ctx, s, limit, f.queries)
}

// queries runs the queries whose rows make a list, one after another, until run fails.
type queries func(db store.Conn, run func(*gorm.DB) error) error

func readPage(ctx context.Context, s *store.Store, limit int, list queries) (page []order.Snapshot, more bool, err error) {
	err = s.Read(ctx, func(db store.Conn) error {
		page = nil
		bytes := 0
		return list(db, func(query *gorm.DB) error {
			return db.Run(table.Query(db, query, func(read *store.Timed[row]) error {
				if len(page) == limit || bytes >= store.PageBytes {
					return errPageFull
				}
				o, err := read.Row.order()
				page, bytes = append(page, order.Snapshot{Order: o, Now: read.Now}), bytes+len(read.Row.details)+len(read.Row.progress)
				return err
			}))
		})
	})
	if more = errors.Is(err, errPageFull); err != nil && !more {
		return nil, false, err
	}
	return page, more, nil
}

var errPageFull = errors.New("the page is full")

// needsBlocks reports whether only the status narrows the search.
func (f Filter) needsBlocks() bool {
	return f.Status != "" && f.Reference == "" && f.PaymentReference == "" && f.CustomerID == "" && f.tag() == ""
}

func (f Filter) onlyCustomer() bool {
	return f.CustomerID != "" && f == Filter{CustomerID: f.CustomerID, Limit: f.Limit, Uncounted: f.Uncounted}
}

func (f Filter) anyOfCustomer(db store.Conn, run func(*gorm.DB) error) error {
	return run(db.From("orders", "orders_by_customer").Where("customer_id = ?", f.CustomerID).Limit(f.Limit))
}

func (f Filter) queries(db store.Conn, run func(*gorm.DB) error) error {
	if f.needsBlocks() {
		return f.throughBlocks(db, run)
	}
	var query *gorm.DB
	switch tag := f.tag(); {
	case f.Reference != "" || f.PaymentReference != "", tag == "" && f.CustomerID == "":
		query = f.page(db.From("orders", store.Primary), "id")
	case tag == attentionTag, f.CustomerID == "":
		query = f.page(labelled(db, tagsTable).Where("label = ?", tag), "order_id")
	case f.Status == order.Unpaid:
		query = f.page(db.From("orders", "orders_by_deadline").Where(Unpaid), "id")
	default:
		query = f.pageOfCustomer(db)
	}
	return run(query)
}

// throughBlocks reads the stretches of ids that have orders of the status, as many at a time as should fill the page.
func (f Filter) throughBlocks(db store.Conn, run func(*gorm.DB) error) error {
	latest := cmp.Or(f.CreatedBefore, math.MaxInt64)
	if f.BeforeID != "" {
		latest = min(latest, store.ID(f.BeforeID).Time())
	}
	for {
		blocks, err := f.blocksUpTo(db, latest)
		if err != nil || len(blocks) == 0 {
			return err
		}
		f.Uncounted = "" // what has been committed since need not be found
		var bounds []any
		// The first block may have been begun on the previous page.
		for count := -blocks[0].Orders; len(bounds) < 2*len(blocks) && count < int64(f.Limit); {
			block := blocks[len(bounds)/2]
			start := order.Instant(block.StartsAt)
			bounds, count, latest = append(bounds, store.FirstIDAt(start), store.FirstIDAt(start+blockLength)), count+block.Orders, start-1
		}
		stretches := strings.Repeat(" OR id >= ? AND id < ?", len(bounds)/2)[len(" OR "):]
		if err := run(f.page(db.From("orders", store.Primary).Where("("+stretches+")", bounds...), "id")); err != nil {
			return err
		}
		if len(bounds) == 2*len(blocks) && len(blocks) <= f.Limit { // there are no more
			return nil
		}
	}
}

func (f Filter) blocksUpTo(db store.Conn, latest order.Instant) (blocks []Block, err error) {
	var behind bool
	var check store.Query
	if f.Uncounted != "" {
		check = store.Query{SQL: db.Raw("SELECT " + string(f.Uncounted)), Scan: store.EachRow(nil, &behind)}
	}
	var block Block
	err = db.Run(check, store.Query{
		SQL: store.Select(db.From(blocksTable, store.Primary), "starts_at, orders").
			Where("status = ? AND starts_at BETWEEN ? AND ?", f.Status, f.CreatedAfter-blockLength, latest).Order("starts_at DESC").Limit(f.Limit + 1),
		Scan: store.EachRow(func() { blocks = append(blocks, block) }, &block.StartsAt, &block.Orders),
	})
	if behind {
		return nil, ErrUncounted
	}
	return blocks, err
}

// Overdue returns the ids of orders that the filter chooses, apart from their status, and that are past their deadline
// and not yet closing. Unless the filter narrows the search itself, it looks only among the candidates.
func Overdue(ctx context.Context, s *store.Store, f Filter, now order.Instant, candidates func() ([]store.ID, error)) (ids []string, err error) {
	f.Status = ""
	index, among := store.Primary, func(db *gorm.DB) *gorm.DB { return db }
	switch {
	case f.Reference != "" || f.PaymentReference != "":
	case f.CustomerID != "":
		index, among = "orders_by_deadline", func(db *gorm.DB) *gorm.DB {
			return db.Where("filed_as IN ? AND "+sinceAgenda, []string{timed, string(order.Waiting)})
		}
	default:
		due, err := candidates()
		if err != nil || len(due) == 0 {
			return nil, err
		}
		among = func(db *gorm.DB) *gorm.DB { return db.Where("id IN ?", due) }
	}
	var found []store.ID
	err = s.Read(ctx, func(db store.Conn) error {
		return f.page(among(db.From("orders", index)), "id").
			Where("status IN ? AND expires_at <= ?", []order.Status{order.Waiting, order.Unpaid}, now).Pluck("id", &found).Error
	})
	for _, id := range found {
		ids = append(ids, string(id))
	}
	return ids, err
}

// tag is the most selective one that the filter asks for, or "".
func (f Filter) tag() string {
	switch {
	case f.NeedsAttention != nil && *f.NeedsAttention:
		return attentionTag
	case f.Bought != "":
		return boughtTag + f.Bought
	default:
		return ""
	}
}

// pageOfCustomer merges a page for each filing, since the index of customers sorts by that first.
func (f Filter) pageOfCustomer(db store.Conn) *gorm.DB {
	filed := func(as string) *gorm.DB {
		return f.page(db.From("orders", "orders_by_customer").Where("filed_as = ?", as), "id")
	}
	all := filings(f.Status)
	if len(all) == 1 {
		return filed(all[0])
	}
	pages := make([]any, len(all))
	for i, as := range all {
		pages[i] = filed(as).Select("id AS order_id")
	}
	union := store.UnionOf("SELECT order_id FROM (?) part", len(pages))
	return db.Table("(?) page", db.Raw(union+" ORDER BY order_id DESC LIMIT ?", append(pages, f.Limit)...)).
		Joins("CROSS JOIN " + db.Hinted("orders", store.Primary) + " ON orders.id = order_id").Order("order_id DESC")
}

// page applies the filter. id names the column that the query's first table sorts by.
func (f Filter) page(db *gorm.DB, id string) *gorm.DB {
	where := func(given bool, condition string, values ...any) {
		if given {
			db = db.Where(condition, values...)
		}
	}
	const named = "SELECT order_id FROM " + namesTable + " WHERE label = ?"
	const tagged = "(SELECT 1 FROM " + tagsTable + " t WHERE t.label = ? AND t.order_id = orders.id)" // EXISTS may become a join, which may scan
	where(f.Status != "", "status = ?", f.Status)
	where(f.CustomerID != "", "customer_id = ?", f.CustomerID)
	where(f.BeforeID != "", id+" < ?", store.ID(f.BeforeID))
	// An id starts with its order's creation time, so every index also orders by that.
	where(f.CreatedAfter != 0, id+" >= ?", store.FirstIDAt(f.CreatedAfter+1))
	where(f.CreatedBefore != 0, id+" < ?", store.FirstIDAt(f.CreatedBefore))
	where(f.Reference != "", "id = ("+named+")", nameLabel(order.Name{Kind: order.NameReference, Text: f.Reference}))
	where(f.PaymentReference != "", "id IN (SELECT order_id FROM ("+named+" UNION ALL SELECT order_id FROM "+tagsTable+" WHERE label = ?) owners)",
		nameLabel(order.Name{Kind: order.NamePayment, Text: f.PaymentReference}), transactionTag+f.PaymentReference)
	where(f.Bought != "", tagged+" IS NOT NULL", boughtTag+f.Bought)
	where(f.NeedsAttention != nil && *f.NeedsAttention, tagged+" IS NOT NULL", attentionTag)
	where(f.NeedsAttention != nil && !*f.NeedsAttention, tagged+" IS NULL", attentionTag)
	return db.Order(id + " DESC").Limit(f.Limit)
}
