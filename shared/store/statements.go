package store

import (
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// Primary is the name of every table's primary key.
const Primary = "PRIMARY"

const keysPerDelete = 250

// Conn is where a query runs: in a transaction, or outside one.
type Conn struct {
	*gorm.DB
	Dialect *Dialect
}

// Hinted names a table and the index to reach it by. A locking read that scanned would wait for rows it does not want.
func (c Conn) Hinted(table, index string) string { return table + c.Dialect.Hint(index) }

// From starts a statement on a table, through an index.
func (c Conn) From(table, index string) *gorm.DB {
	db := c.Table("?", gorm.Expr(c.Hinted(table, index)))
	db.Statement.Table = table
	return db
}

// Insert adds rows, if there are any.
func Insert[Row any](db *gorm.DB, rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	return db.Create(&rows).Error
}

// Overwrite turns an insert into an update of these columns where the key is taken. Commas separate the key's columns.
func Overwrite(key string, columns ...string) clause.OnConflict {
	conflict := clause.OnConflict{DoUpdates: clause.AssignmentColumns(columns)}
	for name := range strings.SplitSeq(key, ", ") {
		conflict.Columns = append(conflict.Columns, clause.Column{Name: name})
	}
	return conflict
}

// AddUp starts an insert with Adding.
func (c Conn) AddUp(key string, columns ...string) *gorm.DB {
	return c.Clauses(c.Adding(key, columns...))
}

// Adding is Overwrite, but adds to the columns.
func (c Conn) Adding(key string, columns ...string) clause.OnConflict {
	conflict := Overwrite(key, columns...)
	for i, column := range columns {
		conflict.DoUpdates[i].Value = gorm.Expr(column + " + " + c.Dialect.Inserted(column))
	}
	return conflict
}

// Update changes rows through the primary key.
func (tx *Tx) Update[Key ~string](table string, set clause.Set, key string, keys []Key) error {
	return update(tx.From(table, Primary), set, key, keys)
}

func update[Key ~string](table *gorm.DB, set clause.Set, key string, keys []Key) error {
	if len(set) == 0 {
		return nil
	}
	return table.Clauses(set).Where(key+" IN ?", keys).Updates(map[string]any{}).Error
}

// Remove deletes rows through the primary key, or its first column. A plain DELETE takes no index hint, and on a
// small table MySQL would scan it, and so wait for every row that another transaction is inserting.
func (tx *Tx) Remove[Key ~string | ~int64](table, key string, keys []Key) error {
	for chunk := range slices.Chunk(keys, keysPerDelete) {
		if err := tx.Exec(tx.Dialect.DeleteFrom(table)+" WHERE "+key+" IN ?", chunk).Error; err != nil {
			return err
		}
	}
	return nil
}

// RemoveWhere is Remove for a primary key of several columns, all of which the condition must give.
func (tx *Tx) RemoveWhere[Row any](table, condition string, rows []Row, arguments func(Row) []any) error {
	for chunk := range slices.Chunk(rows, keysPerDelete) {
		start := tx.Dialect.DeleteFrom(table)
		if len(chunk) == 1 { // no plan scans for one row, and this costs half
			start = "DELETE FROM " + table
		}
		var args []any
		for _, row := range chunk {
			args = append(args, arguments(row)...)
		}
		if err := tx.Exec(start+" WHERE "+condition+strings.Repeat(" OR "+condition, len(chunk)-1), args...).Error; err != nil {
			return err
		}
	}
	return nil
}

// UnionOf repeats a query with UNION ALL.
func UnionOf(query string, times int) string {
	return strings.Join(slices.Repeat([]string{query}, times), " UNION ALL ")
}

// Diff gathers the rows to remove and to insert for a table that follows from something else.
type Diff[Row comparable] struct{ Gone, New []Row }

// Add notes that the rows before have become those after.
func (d *Diff[Row]) Add(before, after []Row) {
	missing := func(from, rows, in []Row) []Row {
		for _, row := range rows {
			if !slices.Contains(in, row) {
				from = append(from, row)
			}
		}
		return from
	}
	d.Gone, d.New = missing(d.Gone, before, after), missing(d.New, after, before)
}

// Values lists, for each value, the keys of the rows that get it.
type Values[Key ~string, V comparable] map[V][]Key

// Assign gives a row a value.
func (v Values[Key, V]) Assign(key Key, value V) { v[value] = append(v[value], key) }

// Expression gives each row its value. Rows that change together mostly agree, and then it is a constant.
func (v Values[Key, V]) Expression(key string) clause.Expr {
	var commonest V
	for value, keys := range v {
		if len(keys) > len(v[commonest]) {
			commonest = value
		}
	}
	if len(v) == 1 {
		return gorm.Expr("?", commonest)
	}
	eachItsOwn := len(v[commonest]) == 1 // then the simple form of CASE will do, which costs less
	start, branch, args := "CASE", " WHEN "+key+" IN ? THEN ?", make([]any, 0, 2*len(v))
	if eachItsOwn {
		start, branch = "CASE "+key, " WHEN ? THEN ?"
	}
	for value, keys := range v {
		switch {
		case value == commonest:
		case eachItsOwn:
			args = append(args, keys[0], value)
		default:
			args = append(args, keys, value)
		}
	}
	return gorm.Expr(start+strings.Repeat(branch, len(v)-1)+" ELSE ? END", append(args, commonest)...)
}
