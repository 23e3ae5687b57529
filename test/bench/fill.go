package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
	"golang.org/x/sync/errgroup"
)

const (
	// idTimeLength is how much of an order's id is its creation time.
	idTimeLength = 10
	// copyEvery spreads a thousand copies over a week.
	copyEvery = 10 * time.Minute
)

// copies multiplies the orders that a store holds, with their events and payment keys, far faster than
// the API could make them. A copy keeps the random part of its original's id, under an earlier time.
// Copies are not in the feed, nor in their products' counts.
type copies struct {
	count int
	now   time.Time
	// postpone is added to the deadlines of each further copy.
	postpone time.Duration
	// stored, if set, is called when a copy's orders are committed.
	stored func(number int) error
}

func (c copies) createdAt(number int) time.Time {
	return c.now.Add(-copyEvery * time.Duration(c.count-number))
}

func (c copies) idPrefix(number int) string {
	return ulid.MustNew(ulid.Timestamp(c.createdAt(number)), nil).String()[:idTimeLength]
}

// copyPrefix goes before a copy's customer, references and keys.
func copyPrefix(number int) string { return fmt.Sprintf("%04d-", number) }

func (c copies) delayMS(number int) int64 { return int64(number) * c.postpone.Milliseconds() }

// changes are the columns in which a copy differs from its original.
func (c copies) changes(table string, number int) map[string]string {
	id := func(column string) string {
		return fmt.Sprintf("CONCAT('%s', SUBSTRING(%s, %d))", c.idPrefix(number), column, idTimeLength+1)
	}
	name := func(column string) string { return fmt.Sprintf("CONCAT('%s', %s)", copyPrefix(number), column) }
	later := func(column string) string { return fmt.Sprintf("%s + %d", column, c.delayMS(number)) }
	return map[string]map[string]string{
		"orders": {
			"id": id("id"), "created_at": fmt.Sprint(c.createdAt(number).UnixMilli()), "expires_at": later("expires_at"),
			"due_at":      "CASE due_at WHEN 0 THEN 0 ELSE " + later("due_at") + " END",
			"customer_id": name("customer_id"), "reference": name("reference"), "idempotency_key": name("idempotency_key"),
		},
		"events":       {"order_id": id("order_id")},
		"payment_keys": {"id": name("id"), "order_id": id("order_id"), "reference": name("reference")},
	}[table]
}

func (c copies) insert(in *instance) error {
	var group errgroup.Group
	for _, table := range []string{"orders", "events", "payment_keys"} {
		group.Go(func() error { return c.insertInto(in, table) })
	}
	return group.Wait()
}

func (c copies) insertInto(in *instance, table string) error {
	ctx := context.Background()
	conn, err := in.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	exec := func(statement string) error {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.80s: %w", statement, err)
		}
		return nil
	}
	begin, end := "SET sql_log_bin = 0", "ANALYZE TABLE "+table
	columns := "SELECT GROUP_CONCAT(column_name) FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ?"
	if in.name == lapseSQLite {
		begin, end, columns = "PRAGMA synchronous = OFF", "PRAGMA wal_checkpoint(TRUNCATE)", "SELECT GROUP_CONCAT(name) FROM pragma_table_info(?)"
	}
	var names string
	err = errors.Join(
		exec(begin),
		exec("CREATE TEMPORARY TABLE originals AS SELECT * FROM "+table),
		conn.QueryRowContext(ctx, columns, table).Scan(&names),
	)
	if err != nil {
		return err
	}
	for number := range c.count {
		values, changes := strings.Split(names, ","), c.changes(table, number)
		for i, column := range values {
			if change, differs := changes[column]; differs {
				values[i] = change
			}
		}
		if err := exec(fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM originals", table, names, strings.Join(values, ", "))); err != nil {
			return err
		}
		if table != "orders" {
			continue
		}
		if (number+1)%200 == 0 {
			log.Printf("  stored %d of %d copies", number+1, c.count)
		}
		if c.stored != nil {
			if err := c.stored(number); err != nil {
				return err
			}
		}
	}
	return errors.Join(exec("DROP TABLE originals"), exec(end))
}

// splitStore divides a number of orders into originals, and copies of them all.
func splitStore(orders int) (originals int, c copies) {
	originals = min(orders, 1000)
	return originals, copies{count: orders/originals - 1, now: time.Now()}
}
