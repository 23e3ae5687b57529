package store

import (
	"database/sql"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"lapse/shared/order"
)

// Table declares the columns of a table that every order touches. Its rows are read and written through that list,
// since finding the fields by reflection costs more than all the rules do.
type Table[Row any] struct {
	Name    string
	Columns []Column[Row] // the first is the primary key

	listed sync.Once
	list   string // of the columns' names
}

// Column is a column, and where a row has its value: a pointer to it. Update changes only a *string or an *int64.
type Column[Row any] struct {
	Name string
	In   func(*Row) any
}

// Timed is a row, and the database's time when it was read.
type Timed[Row any] struct {
	Row Row
	Now order.Instant
}

func (t *Table[Row]) names() string {
	t.listed.Do(func() {
		names := make([]string, len(t.Columns))
		for i, column := range t.Columns {
			names[i] = column.Name
		}
		t.list = strings.Join(names, ", ")
	})
	return t.list
}

// Query gives take the rows that a query finds, until it fails. The row is used again for the next one.
func (t *Table[Row]) Query(db Conn, query *gorm.DB, take func(*Timed[Row]) error) Query {
	return t.query(query, db.Dialect.Now, take)
}

// UntimedQuery is Query with no time, which would be a tenth of the database's work.
func (t *Table[Row]) UntimedQuery(query *gorm.DB, take func(*Row) error) Query {
	return t.query(query, "0", func(read *Timed[Row]) error { return take(&read.Row) })
}

func (t *Table[Row]) query(query *gorm.DB, now string, take func(*Timed[Row]) error) Query {
	return Query{Select(query, t.names()+", "+now), func(rows *sql.Rows) error {
		var read Timed[Row]
		fields := make([]any, 0, len(t.Columns)+1)
		for _, column := range t.Columns {
			fields = append(fields, column.In(&read.Row))
		}
		for fields = append(fields, (*int64)(&read.Now)); rows.Next(); {
			if err := rows.Scan(fields...); err != nil {
				return err
			}
			if err := take(&read); err != nil {
				return err
			}
		}
		return nil
	}}
}

// LockQuery gives take the rows that have the keys, locking them in key order. It notes their time, which
// saves Now a round trip.
func (t *Table[Row]) LockQuery[Key ~string](tx *Tx, keys []Key, wait Wait, take func(*Row) error) Query {
	if len(keys) == 0 {
		return Query{}
	}
	key, asked := t.Columns[0].Name, time.Since(processStart)
	query := tx.From(t.Name, Primary).Clauses(wait.Clause()).Where(key+" IN ?", keys).Order(key)
	tx.lockedAt = 0
	return t.Query(tx.Conn, query, func(read *Timed[Row]) error {
		if read.Now != tx.lockedAt {
			tx.lockedAt = read.Now
			tx.store.clock.observe(read.Now, asked, time.Since(processStart))
		}
		return take(new(read.Row))
	})
}

// Insert adds rows.
func (t *Table[Row]) Insert(tx *Tx, rows []Row) error {
	values := ", (?" + strings.Repeat(", ?", len(t.Columns)-1) + ")"
	for chunk := range slices.Chunk(rows, tx.Dialect.InsertRows) {
		args := make([]any, 0, len(chunk)*len(t.Columns))
		for i := range chunk {
			for _, column := range t.Columns {
				args = append(args, valueAt(column.In(&chunk[i])))
			}
		}
		statement := "INSERT INTO " + t.Name + " (" + t.names() + ") VALUES" + strings.Repeat(values, len(chunk))[1:]
		if _, err := tx.writes.ExecContext(tx.Statement.Context, statement, args...); err != nil {
			return err
		}
	}
	return nil
}

// Update turns the rows that were into those that are, and leaves out the columns that none changes. That is one statement,
// unless many rows get values of their own: each row is compared with every value in its statement.
func (t *Table[Row]) Update(tx *Tx, were, are []Row) error {
	const mostValues = 64
	ids := make([]ID, len(are))
	for i := range are {
		ids[i] = *t.Columns[0].In(&are[i]).(*ID)
	}
	var set clause.Set
	for _, column := range t.Columns[1:] {
		var value clause.Expr
		var values int
		switch column.In(new(Row)).(type) {
		case *string:
			value, values = newValues[string](t.Columns[0].Name, column, ids, were, are)
		case *int64:
			value, values = newValues[int64](t.Columns[0].Name, column, ids, were, are)
		}
		if half := len(are) / 2; values > mostValues {
			return errors.Join(t.Update(tx, were[:half], are[:half]), t.Update(tx, were[half:], are[half:]))
		} else if values > 0 {
			set = append(set, clause.Assignment{Column: clause.Column{Name: column.Name}, Value: value})
		}
	}
	return tx.Update(t.Name, set, t.Columns[0].Name, ids)
}

// newValues gives each row its own value of a column, and counts the different ones. There are none if no row changes it.
func newValues[V comparable, Row any](key string, column Column[Row], ids []ID, were, are []Row) (clause.Expr, int) {
	of := func(row *Row) V { return *column.In(row).(*V) }
	changed := false
	for i := 0; i < len(are) && !changed; i++ {
		changed = of(&were[i]) != of(&are[i])
	}
	if !changed {
		return clause.Expr{}, 0
	}
	values := Values[ID, V]{}
	for i := range are {
		values.Assign(ids[i], of(&are[i]))
	}
	return values.Expression(key), len(values)
}

// valueAt spares the driver its reflection for the commonest types.
func valueAt(field any) any {
	switch field := field.(type) {
	case *string:
		return *field
	case *int64:
		return *field
	default:
		return field
	}
}
