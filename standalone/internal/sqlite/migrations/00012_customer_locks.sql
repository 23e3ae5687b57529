-- The table is described in MySQL's migration.

-- +goose Up
CREATE TABLE customer_locks (id INTEGER PRIMARY KEY, unused INTEGER) STRICT;

INSERT INTO customer_locks (id)
WITH RECURSIVE ids (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM ids WHERE n < 1023)
SELECT n FROM ids;
