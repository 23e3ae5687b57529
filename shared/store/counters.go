package store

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
