package store

import (
	"context"

	"gorm.io/gorm/clause"
)

type settingRow struct {
	Name  string `gorm:"primaryKey"`
	Value string
}

func (settingRow) TableName() string { return "settings" }

// Setting returns a value that all instances share. The first caller's initial value is kept.
func (s *Store) Setting(ctx context.Context, name, initial string) (value string, err error) {
	err = s.Transact(ctx, func(tx *Tx) error {
		if err := tx.db.Clauses(clause.OnConflict{DoNothing: true}).Create(&settingRow{name, initial}).Error; err != nil {
			return err
		}
		return tx.db.Model(&settingRow{}).Select("value").Where("name = ?", name).Scan(&value).Error
	})
	return value, err
}

// SetSetting replaces a shared value.
func (s *Store) SetSetting(ctx context.Context, name, value string) error {
	return s.Transact(ctx, func(tx *Tx) error {
		return tx.db.Clauses(overwrite("name", "value")).Create(&settingRow{name, value}).Error
	})
}

// counterRow is a named number, and a row to lock.
type counterRow struct {
	Name  string `gorm:"primaryKey"`
	Value int64
}

func (counterRow) TableName() string { return "counters" }

// lockCounters locks counters in the order given, and starts missing ones at zero.
func (tx *Tx) lockCounters(names ...string) error {
	tx.lockedAt = 0
	rows := make([]counterRow, len(names))
	for i, name := range names {
		rows[i].Name = name
	}
	return insert(tx.db.Clauses(overwrite("name", "name")), rows)
}

func (tx *Tx) lockCounter(name string) (value int64, err error) {
	if err := tx.lockCounters(name); err != nil {
		return 0, err
	}
	err = tx.db.Model(&counterRow{}).Select("value").Where("name = ?", name).Scan(&value).Error
	return value, err
}

func (tx *Tx) setCounter(name string, value int64) error {
	return tx.db.Model(&counterRow{Name: name}).Update("value", value).Error
}
