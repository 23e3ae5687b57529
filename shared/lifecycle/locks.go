package lifecycle

import (
	"maps"
	"slices"
	"sync"
	"time"

	"lapse/shared/order"
	"lapse/shared/store"
)

// Locks says which rows a batch waits for. It leaves out the jobs whose rows it does not get.
type Locks struct {
	Orders, Products store.Wait
	scare            *scare
}

// scare is the time after a batch gave up on a lock. A product that has been locked since is busy, not stuck.
type scare struct {
	until  time.Time
	moving sync.Map // of SKUs
}

// LockProducts locks the products that exist. Where it may skip, it still waits for those known to be moving:
// under load a popular product is locked nearly all the time, and skipping it would end all batching.
func (l Locks) LockProducts(tx *store.Tx, skus []string) (map[string]*order.Product, error) {
	var awaited, doubted []string
	for _, sku := range slices.Compact(slices.Sorted(slices.Values(skus))) {
		if l.Products == store.WaitForLocks || l.scare.isMoving(sku) {
			awaited = append(awaited, sku)
		} else {
			doubted = append(doubted, sku)
		}
	}
	products, err := tx.LockProducts(awaited, store.WaitForLocks)
	if err != nil || l.scare == nil {
		return products, err
	}
	free, err := tx.LockProducts(doubted, store.SkipLocked)
	maps.Copy(products, free)
	for sku := range products {
		l.scare.moving.Store(sku, true)
	}
	return products, err
}

func (s *scare) isMoving(sku string) bool {
	_, moving := s.moving.Load(sku)
	return moving
}
