package keys

import (
	"context"

	"lapse/shared/order"
	"lapse/shared/store"
)

const (
	sessionsTable = "console_sessions"
	// sessionsPerKey keeps a script that signs in again and again from growing the list that every instance reads.
	sessionsPerKey = 500
)

// Session is a browser that is signed in to the console. It is good only while its key is.
type Session struct {
	Hash      Hash
	KeyID     string
	ExpiresAt order.Instant
}

// StartSession stores a session. It clears away those that have expired, and the key's oldest if it has too many.
func StartSession(ctx context.Context, s *store.Store, session Session) error {
	return s.Transact(ctx, func(tx *store.Tx) error {
		var newestFirst []Session
		if err := tx.Table(sessionsTable).Order("expires_at DESC").Find(&newestFirst).Error; err != nil {
			return err
		}
		var ended []Hash
		now, ofKey := order.InstantOf(s.Clock()), map[string]int{session.KeyID: 1}
		for _, other := range newestFirst {
			if ofKey[other.KeyID]++; other.ExpiresAt <= now || ofKey[other.KeyID] > sessionsPerKey {
				ended = append(ended, other.Hash)
			}
		}
		if err := tx.Remove(sessionsTable, "hash", ended); err != nil {
			return err
		}
		return tx.Table(sessionsTable).Create(&session).Error
	})
}

// EndSession removes a session, if there is one.
func EndSession(ctx context.Context, s *store.Store, hash Hash) error {
	return s.Transact(ctx, func(tx *store.Tx) error { return tx.Remove(sessionsTable, "hash", []Hash{hash}) })
}
