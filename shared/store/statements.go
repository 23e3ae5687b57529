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

// hinted names a table and the index to reach it by. A locking read that scanned would wait for rows it does not want.
func (s *Store) hinted(table, index string) string { return table + s.dialect.Hint(index) }

func (s *Store) table(db *gorm.DB, name, index string) *gorm.DB {
	db = db.Table("?", gorm.Expr(s.hinted(name, index)))
	db.Statement.Table = name
	return db
}

func (tx *Tx) table(name, index string) *gorm.DB { return tx.store.table(tx.db, name, index) }

func (tx *Tx) update(table string, set clause.Set, key string, keys []string) error {
	return tx.table(table, Primary).Clauses(set).Where(key+" IN ?", keys).Updates(map[string]any{}).Error
}

func insert[Row any](db *gorm.DB, rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	return db.Create(&rows).Error
}

// overwrite turns an insert into an update of these columns where the key is taken.
func overwrite(key string, columns ...string) clause.OnConflict {
	return clause.OnConflict{Columns: []clause.Column{{Name: key}}, DoUpdates: clause.AssignmentColumns(columns)}
}

// remove deletes rows through the primary key. A plain DELETE takes no index hint, and on a small table
// MySQL would scan it, and so wait for every row that another transaction is inserting.
func remove[Key string | int64](tx *Tx, table, key string, keys []Key) error {
	for chunk := range slices.Chunk(keys, keysPerDelete) {
		if err := tx.db.Exec(tx.store.dialect.DeleteFrom(table)+" WHERE "+key+" IN ?", chunk).Error; err != nil {
			return err
		}
	}
	return nil
}

// valuesByKey lists, for each value, the rows that get it.
type valuesByKey[V comparable] map[V][]string

func (v valuesByKey[V]) assign(key string, value V) { v[value] = append(v[value], key) }

// expression gives each row its value. Rows that change together mostly agree, and then it is a constant.
func (v valuesByKey[V]) expression(key string) clause.Expr {
	var commonest V
	for value, keys := range v {
		if len(keys) > len(v[commonest]) {
			commonest = value
		}
	}
	if len(v) == 1 {
		return gorm.Expr("?", commonest)
	}
	var args []any
	for value, keys := range v {
		if value != commonest {
			args = append(args, keys, value)
		}
	}
	return gorm.Expr("CASE"+strings.Repeat(" WHEN "+key+" IN ? THEN ?", len(v)-1)+" ELSE ? END", append(args, commonest)...)
}
