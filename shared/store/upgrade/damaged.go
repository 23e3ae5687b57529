package upgrade

import (
	"context"
	"errors"
	"strings"

	"go.uber.org/zap"

	"lapse/shared/store"
)

// An order that cannot be copied whole is listed, and the old tables stay while the list has a row. Each start tries
// the listed orders again, so a person only has to mend the old row.
const damagedTable = "damaged_orders"

type damagedOrder struct {
	ID     string
	Cause  string
	Copied bool // only an event is damaged, and the order is in use
}

func (damagedOrder) TableName() string { return damagedTable }

func noteDamage(tx *store.Tx, batch []converted) error {
	var rows []damagedOrder
	for _, c := range batch {
		if c.damage != nil {
			const longest = 1000
			cause := c.damage.Error()
			rows = append(rows, damagedOrder{c.id, strings.ToValidUTF8(cause[:min(len(cause), longest)], "?"), c.order != nil})
		}
	}
	return store.Insert(tx.DB, rows)
}

// retryDamaged copies the orders that have been mended, logs the others, and reports whether there are any.
func (u *upgrader) retryDamaged(ctx context.Context) (left bool, err error) {
	err = u.eachDamaged(ctx, func(damaged damagedOrder) error {
		if damaged.Copied {
			return nil
		}
		err := u.retry(ctx, damaged.ID)
		if refused(ctx, err) {
			u.log.Warn("the database refused a damaged order", zap.String("order_id", damaged.ID), zap.Error(err))
			return nil
		}
		return err
	})
	if err != nil {
		return false, err
	}
	err = u.eachDamaged(ctx, func(damaged damagedOrder) error {
		left = true
		u.log.Error("an order from before the upgrade is damaged: see Upgrades in docs/operations.md",
			zap.String("order_id", damaged.ID), zap.String("cause", damaged.Cause), zap.Bool("copied", damaged.Copied))
		return nil
	})
	return left, err
}

func (u *upgrader) retry(ctx context.Context, id string) error {
	batch, err := u.read(ctx, "id = ?", id, 1)
	if errors.Is(err, store.ErrSchema) {
		return nil // another process has copied the last of them, and dropped the old tables
	}
	if err != nil || len(batch) == 0 {
		return err
	}
	return u.advance(ctx, u.at, func(tx *store.Tx) error {
		var waiting int64
		if err := tx.Table(damagedTable).Where("id = ? AND NOT copied", id).Count(&waiting).Error; err != nil || waiting == 0 {
			return err // another process was first
		}
		if err := tx.Remove(damagedTable, "id", []string{id}); err != nil {
			return err
		}
		return save(tx, u.policy, batch)
	})
}

func (u *upgrader) eachDamaged(ctx context.Context, visit func(damagedOrder) error) error {
	for after := ""; ; {
		var page []damagedOrder
		err := u.store.Read(ctx, func(db store.Conn) error {
			return db.Where("id > ?", after).Order("id").Limit(largestBatch).Find(&page).Error
		})
		if err != nil || len(page) == 0 {
			return err
		}
		for _, damaged := range page {
			if err := visit(damaged); err != nil {
				return err
			}
			after = damaged.ID
		}
	}
}
