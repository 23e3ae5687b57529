-- +goose Up
CREATE TABLE sinks (name TEXT NOT NULL PRIMARY KEY, position INTEGER NOT NULL, unwanted_since INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO sinks (name, position, unwanted_since) VALUES ('webhook', 0, 1), ('amqp', 0, 1);

CREATE TABLE deliveries (
    id TEXT NOT NULL PRIMARY KEY, sink TEXT NOT NULL, order_id TEXT NOT NULL, sequence INTEGER NOT NULL,
    started_at INTEGER NOT NULL, due_at INTEGER, holder TEXT NOT NULL, attempts INTEGER NOT NULL, last_error TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX deliveries_by_due ON deliveries (sink, due_at, id);
CREATE INDEX deliveries_by_order ON deliveries (order_id);

CREATE TABLE spared_orders (order_id TEXT NOT NULL PRIMARY KEY, sequence INTEGER NOT NULL, due_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX spared_orders_by_due ON spared_orders (due_at);
