-- +goose NO TRANSACTION
-- +goose Up

-- How far each sink has taken the feed. unwanted_since is 0 while a consumer has the sink configured.
CREATE TABLE IF NOT EXISTS sinks (
    name           VARBINARY(16) NOT NULL PRIMARY KEY,
    position       BIGINT        NOT NULL,
    unwanted_since BIGINT        NOT NULL
) ENGINE = InnoDB;

INSERT IGNORE INTO sinks (name, position, unwanted_since) VALUES ('webhook', 0, 1), ('amqp', 0, 1);

-- Events that a sink has taken and not yet delivered. due_at is NULL once one is given up.
CREATE TABLE IF NOT EXISTS deliveries (
    id         BINARY(26)    NOT NULL PRIMARY KEY,
    sink       VARBINARY(16) NOT NULL,
    order_id   BINARY(26)    NOT NULL,
    sequence   INT           NOT NULL,
    started_at BIGINT        NOT NULL,
    due_at     BIGINT        NULL,
    holder     VARBINARY(26) NOT NULL,
    attempts   INT           NOT NULL,
    last_error VARCHAR(300)  NOT NULL,
    KEY deliveries_by_due (sink, due_at, id),
    KEY deliveries_by_order (order_id)
) ENGINE = InnoDB CHARACTER SET utf8mb4;

-- Finished orders that are past the retention age, and that retention has to look at again.
CREATE TABLE IF NOT EXISTS spared_orders (
    order_id BINARY(26)    NOT NULL PRIMARY KEY,
    sequence INT           NOT NULL,
    due_at   BIGINT        NOT NULL,
    KEY spared_orders_by_due (due_at)
) ENGINE = InnoDB;
