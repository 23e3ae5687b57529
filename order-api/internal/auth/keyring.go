package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"

	"lapse/shared/store"
	"lapse/shared/store/keys"
	"lapse/shared/timer"
)

// Keys and sessions are in the database, but a request must not cost a query. So each instance has a copy of them,
// which it reads anew every second.
//
// A secret that is newer than the copy must work at once, while a wrong one must cause no query. So a secret ends in a
// signature. That admits nobody: it only shows that Lapse made the secret, and that reading again is worth it.
//
// A removal must hold on an instance that has lost the database, too. So an old copy admits nobody, and its callers
// are told that the database is unavailable. The keys of LAPSE_API_KEY need no copy.
const (
	refreshEvery = time.Second
	trustFor     = 3500 * time.Millisecond
	// RecheckEvery is how often a stream asks Keyring.Admits. With trustFor, it keeps a removal's effect within 5 s.
	RecheckEvery    = time.Second
	refreshPatience = 3 * time.Second
	rememberedEnded = 10_000

	keyPrefix, sessionPrefix = "lk_", "ls_"
)

var roleKinds = map[keys.Role]Kind{keys.Admin: Admin, keys.Support: Support, keys.Viewer: Viewer}

// Keyring knows the staff's keys and sessions. It is safe for concurrent use.
type Keyring struct {
	store      *store.Store
	secret     []byte
	configured map[keys.Hash]Caller // looking up a hash gives away nothing of the key by its timing

	latest  atomic.Pointer[roster]
	reading singleflight.Group
	ended   *lru.Cache[keys.Hash, struct{}] // secrets that were Lapse's, and are not worth another query
}

// roster is the copy: whom each secret admits.
type roster struct {
	callers map[keys.Hash]Caller
	asOf    time.Time
}

func (r *roster) trusted() bool { return time.Since(r.asOf) < trustFor }

// NewKeyring returns a Keyring in which the configured keys are admins. Call Run to keep it fresh.
func NewKeyring(database *store.Store, secret string, configured []string) *Keyring {
	k := &Keyring{store: database, secret: []byte(secret), configured: map[keys.Hash]Caller{}}
	k.ended, _ = lru.New[keys.Hash, struct{}](rememberedEnded) // it refuses only a size below 1
	k.latest.Store(&roster{})
	for _, key := range configured {
		k.configured[keys.HashOf(key)] = Caller{Kind: Admin, keyID: k.signature(key)}
	}
	return k
}

// Run keeps the copy fresh until ctx ends.
func (k *Keyring) Run(ctx context.Context, log *zap.Logger) {
	timer.Every(ctx, refreshEvery, log, "reading the keys failed", func() error {
		if latest := k.latest.Load(); len(latest.callers) == 0 && !latest.asOf.IsZero() {
			return nil // an empty copy can miss no removal, and a new secret has it read
		}
		return k.refresh(ctx)
	})
}

// Add makes a key, and returns its secret, which nothing keeps.
func (k *Keyring) Add(ctx context.Context, name string, role keys.Role) (key keys.Key, secret string, err error) {
	secret = k.mint(keyPrefix)
	key, err = keys.Add(ctx, k.store, keys.Key{Name: name, Role: role, Hash: keys.HashOf(secret)})
	return key, secret, err
}

// Remove ends a key and its sessions.
func (k *Keyring) Remove(ctx context.Context, id string) error {
	return k.afterRemoval(ctx, keys.Remove(ctx, k.store, id))
}

// afterRemoval makes a removal that succeeded hold at once on this instance.
func (k *Keyring) afterRemoval(ctx context.Context, err error) error {
	if err == nil {
		_ = k.refresh(ctx) // if this fails, the old copy soon admits nobody
	}
	return err
}

// Admits reports whether a caller who was let in earlier still would be. It never waits.
func (k *Keyring) Admits(caller Caller) bool {
	if !caller.Revocable() {
		return true
	}
	latest := k.latest.Load()
	_, known := latest.callers[caller.stored]
	return known && latest.trusted()
}

// key returns whom an API key admits. Without isKey, the secret may be some token.
func (k *Keyring) key(ctx context.Context, secret string) (caller Caller, isKey bool, err error) {
	if caller, known := k.configured[keys.HashOf(secret)]; known {
		return caller, true, nil
	}
	caller, err = k.find(ctx, keyPrefix, secret)
	return caller, strings.HasPrefix(secret, keyPrefix), err
}

// looksLikeKey tells an API key from a token, without saying that it is in force.
func (k *Keyring) looksLikeKey(secret string) bool {
	_, known := k.configured[keys.HashOf(secret)]
	return known || strings.HasPrefix(secret, keyPrefix)
}

// find returns whom a stored secret admits, or errInvalid.
func (k *Keyring) find(ctx context.Context, prefix, secret string) (Caller, error) {
	if !strings.HasPrefix(secret, prefix) {
		return Caller{}, errInvalid
	}
	hash, latest := keys.HashOf(secret), k.latest.Load()
	caller, known := latest.callers[hash]
	if known && latest.trusted() {
		return caller, nil
	}
	if !known && (!k.minted(secret) || k.ended.Contains(hash)) {
		return Caller{}, errInvalid
	}
	if err := k.refresh(ctx); err != nil {
		return Caller{}, err
	}
	if caller, known = k.latest.Load().callers[hash]; !known {
		k.ended.Add(hash, struct{}{}) // a secret is handed out only after its commit, so it is not one that has yet to appear
		return Caller{}, errInvalid
	}
	return caller, nil
}

// refresh returns once the copy has all that was committed before the call. Callers share one reading.
func (k *Keyring) refresh(ctx context.Context) error {
	asked := time.Now()
	for giveUp := time.After(refreshPatience); k.latest.Load().asOf.Before(asked); {
		select {
		case result := <-k.reading.DoChan("", func() (any, error) { return nil, k.read(context.WithoutCancel(ctx)) }):
			if result.Err != nil {
				return result.Err
			}
		case <-giveUp:
			return fmt.Errorf("%w: the keys were not read within %s", store.ErrUnavailable, refreshPatience)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (k *Keyring) read(ctx context.Context) error {
	next := &roster{callers: map[keys.Hash]Caller{}, asOf: time.Now()}
	named, sessions, err := keys.InForce(ctx, k.store)
	if err != nil {
		return err
	}
	byID := map[string]Caller{}
	for _, caller := range k.configured {
		byID[caller.keyID] = caller
	}
	for _, key := range named {
		caller := Caller{Kind: roleKinds[key.Role], Name: key.Name, keyID: key.ID, stored: key.Hash}
		byID[key.ID], next.callers[key.Hash] = caller, caller
	}
	for _, session := range sessions {
		if caller, known := byID[session.KeyID]; known {
			caller.inConsole, caller.stored, caller.ExpiresAt = true, session.Hash, session.ExpiresAt.Time()
			next.callers[session.Hash] = caller
		}
	}
	k.latest.Store(next)
	return nil
}

func (k *Keyring) mint(prefix string) string {
	random := prefix + rand.Text()
	return random + "_" + k.signature(random)
}

func (k *Keyring) minted(secret string) bool {
	cut := strings.LastIndexByte(secret, '_') // there is one in the prefix
	return hmac.Equal([]byte(secret[cut+1:]), []byte(k.signature(secret[:cut])))
}

func (k *Keyring) signature(text string) string {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil)[:12])
}
