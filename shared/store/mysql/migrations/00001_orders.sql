-- Instants are Unix milliseconds, 0 for none. Names are binary, so that they are compared byte for byte.
-- MySQL commits each statement by itself, so each must be safe to run again after a crash.

-- +goose NO TRANSACTION
-- +goose Up
CREATE TABLE IF NOT EXISTS products (
    sku              VARBINARY(64) NOT NULL PRIMARY KEY,
    name             VARCHAR(200)  NOT NULL,
    price            BIGINT        NOT NULL,
    currency         VARCHAR(3)    NOT NULL,
    stock            BIGINT        NOT NULL,
    held             BIGINT        NOT NULL,
    sold             BIGINT        NOT NULL,
    max_per_customer BIGINT        NOT NULL,
    hold_seconds     BIGINT        NOT NULL,
    sale_starts_at   BIGINT        NOT NULL,
    CONSTRAINT stock_adds_up CHECK (held >= 0 AND sold >= 0 AND held + sold <= stock)
) ENGINE = InnoDB CHARACTER SET utf8mb4;

-- The id and the columns that a close changes have fixed sizes, so that InnoDB searches faster and changes the row in place.
CREATE TABLE IF NOT EXISTS orders (
    id              BINARY(26)      NOT NULL PRIMARY KEY,
    customer_id     VARBINARY(512)  NOT NULL,
    reference       VARBINARY(512)  NULL,
    idempotency_key VARBINARY(1600) NULL,
    fingerprint     VARBINARY(22)   NOT NULL,
    amount          BIGINT          NOT NULL,
    currency        VARCHAR(3)      NOT NULL,
    created_at      BIGINT          NOT NULL,
    details         MEDIUMTEXT      NOT NULL,
    status          ENUM('unpaid', 'closing', 'closed', 'paid', 'completed') NOT NULL,
    close_reason    ENUM('', 'expired', 'cancelled') NOT NULL,
    closed_by       ENUM('', 'timer', 'sweep', 'request') NOT NULL,
    expires_at      BIGINT          NOT NULL,
    paid_at         BIGINT          NOT NULL,
    closed_at       BIGINT          NOT NULL,
    completed_at    BIGINT          NOT NULL,
    due_at          BIGINT          NOT NULL,
    reminded        INT             NOT NULL,
    version         INT             NOT NULL,
    payments        MEDIUMTEXT      NOT NULL,
    UNIQUE KEY orders_by_key (idempotency_key),
    UNIQUE KEY orders_by_reference (reference),
    KEY orders_by_customer (customer_id, id),
    KEY orders_by_status (status, id),
    KEY orders_by_due (due_at, id)
) ENGINE = InnoDB CHARACTER SET utf8mb4;

CREATE TABLE IF NOT EXISTS payment_keys (
    id              VARBINARY(64)   NOT NULL PRIMARY KEY,
    order_id        BINARY(26)      NOT NULL,
    reference       VARBINARY(1024) NULL,
    needs_attention BOOLEAN         NOT NULL,
    KEY payment_keys_by_reference (reference, order_id),
    KEY payment_keys_by_attention (needs_attention)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS events (
    order_id   BINARY(26)    NOT NULL,
    sequence   INT           NOT NULL,
    type       VARCHAR(32)   NOT NULL,
    actor      VARCHAR(16)   NOT NULL,
    created_at BIGINT        NOT NULL,
    data       MEDIUMTEXT    NOT NULL,
    PRIMARY KEY (order_id, sequence)
) ENGINE = InnoDB CHARACTER SET utf8mb4;

CREATE TABLE IF NOT EXISTS feed_inbox (
    id          BIGINT     NOT NULL AUTO_INCREMENT PRIMARY KEY,
    created_at  BIGINT     NOT NULL,
    events      MEDIUMTEXT NOT NULL,
    created     BIGINT     NOT NULL,
    paid        BIGINT     NOT NULL,
    closed      BIGINT     NOT NULL,
    expired     BIGINT     NOT NULL,
    late_sum_ms BIGINT     NOT NULL,
    late_max_ms BIGINT     NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4;

CREATE TABLE IF NOT EXISTS feed (
    position   BIGINT NOT NULL PRIMARY KEY,
    created_at BIGINT NOT NULL,
    events     TEXT   NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4;

CREATE TABLE IF NOT EXISTS minutes (
    starts_at   BIGINT NOT NULL PRIMARY KEY,
    created     BIGINT NOT NULL,
    paid        BIGINT NOT NULL,
    closed      BIGINT NOT NULL,
    expired     BIGINT NOT NULL,
    late_sum_ms BIGINT NOT NULL,
    late_max_ms BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS counters (
    name  VARBINARY(64) NOT NULL PRIMARY KEY,
    value BIGINT        NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS settings (
    name  VARBINARY(64) NOT NULL PRIMARY KEY,
    value TEXT          NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4;
