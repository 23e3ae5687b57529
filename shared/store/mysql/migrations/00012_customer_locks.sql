-- The rows that customers share as their locks: 0 to 1023. A query that read only the key would scan them all.

-- +goose NO TRANSACTION
-- +goose Up
CREATE TABLE IF NOT EXISTS customer_locks (id SMALLINT NOT NULL PRIMARY KEY, unused BOOLEAN) ENGINE = InnoDB;

INSERT IGNORE INTO customer_locks (id)
WITH RECURSIVE digits (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM digits WHERE n < 31)
SELECT 32 * high.n + low.n FROM digits high CROSS JOIN digits low;
