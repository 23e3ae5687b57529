-- The same tables, columns and index names as on MySQL.

-- +goose Up
CREATE TABLE products (
    sku TEXT NOT NULL PRIMARY KEY, name TEXT NOT NULL, price INTEGER NOT NULL, currency TEXT NOT NULL,
    stock INTEGER NOT NULL, held INTEGER NOT NULL, sold INTEGER NOT NULL,
    max_per_customer INTEGER NOT NULL, hold_seconds INTEGER NOT NULL, sale_starts_at INTEGER NOT NULL,
    CONSTRAINT stock_adds_up CHECK (held >= 0 AND sold >= 0 AND held + sold <= stock)
) STRICT, WITHOUT ROWID;

CREATE TABLE orders (
    id TEXT NOT NULL PRIMARY KEY, customer_id TEXT NOT NULL, reference TEXT, idempotency_key TEXT, fingerprint TEXT NOT NULL,
    amount INTEGER NOT NULL, currency TEXT NOT NULL, created_at INTEGER NOT NULL, details TEXT NOT NULL,
    status TEXT NOT NULL, close_reason TEXT NOT NULL, closed_by TEXT NOT NULL,
    expires_at INTEGER NOT NULL, paid_at INTEGER NOT NULL, closed_at INTEGER NOT NULL, completed_at INTEGER NOT NULL,
    due_at INTEGER NOT NULL, reminded INTEGER NOT NULL, version INTEGER NOT NULL, payments TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX orders_by_key ON orders (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE UNIQUE INDEX orders_by_reference ON orders (reference) WHERE reference IS NOT NULL;
CREATE INDEX orders_by_customer ON orders (customer_id, id);
CREATE INDEX orders_by_status ON orders (status, id);
CREATE INDEX orders_by_due ON orders (due_at, id) WHERE due_at > 0;

CREATE TABLE payment_keys (
    id TEXT NOT NULL PRIMARY KEY, order_id TEXT NOT NULL, reference TEXT, needs_attention INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX payment_keys_by_reference ON payment_keys (reference, order_id) WHERE reference IS NOT NULL;
CREATE INDEX payment_keys_by_attention ON payment_keys (needs_attention) WHERE needs_attention = 1;

CREATE TABLE events (
    order_id TEXT NOT NULL, sequence INTEGER NOT NULL, type TEXT NOT NULL, actor TEXT NOT NULL,
    created_at INTEGER NOT NULL, data TEXT NOT NULL,
    PRIMARY KEY (order_id, sequence)
) STRICT, WITHOUT ROWID;

CREATE TABLE feed_inbox (
    id INTEGER PRIMARY KEY, created_at INTEGER NOT NULL, events TEXT NOT NULL,
    created INTEGER NOT NULL, paid INTEGER NOT NULL, closed INTEGER NOT NULL,
    expired INTEGER NOT NULL, late_sum_ms INTEGER NOT NULL, late_max_ms INTEGER NOT NULL
) STRICT;

CREATE TABLE feed (position INTEGER PRIMARY KEY, created_at INTEGER NOT NULL, events TEXT NOT NULL) STRICT;

CREATE TABLE minutes (
    starts_at INTEGER PRIMARY KEY, created INTEGER NOT NULL, paid INTEGER NOT NULL, closed INTEGER NOT NULL,
    expired INTEGER NOT NULL, late_sum_ms INTEGER NOT NULL, late_max_ms INTEGER NOT NULL
) STRICT;

CREATE TABLE counters (name TEXT NOT NULL PRIMARY KEY, value INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE settings (name TEXT NOT NULL PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;
