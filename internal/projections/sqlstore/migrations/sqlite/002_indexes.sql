-- +goose Up

-- These find a fleet's health and change events among many of other types. Only a query that
-- repeats the expression can use them, so those of one cluster keep to history_by_cluster.
CREATE INDEX history_of_health ON history (shard, n) WHERE type || '' = 'health';
CREATE INDEX history_of_changes ON history (shard, n) WHERE type || '' = 'change';

-- name is the NAME in item. fault marks at least the objects and services that are at fault.
ALTER TABLE items ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE items ADD COLUMN fault BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE items SET name = substr(item, instr(item, '/') + 1), fault = NOT deleted AND EXISTS
    (SELECT 1 FROM history h WHERE h.shard = items.shard AND h.n = items.n
     AND CASE h.type WHEN 'object' THEN h.status <> 'True' ELSE h.event ->> '$.backends.ready' = 0 END)
WHERE type IN ('object', 'endpoints');
UPDATE items SET name = substr(name, instr(name, '/') + 1, instr(substr(name, instr(name, '/') + 1), '/') - 1) WHERE type = 'object';
CREATE INDEX items_by_name ON items (shard, type, name, cluster, item) WHERE name <> '';
CREATE INDEX items_at_fault ON items (shard, type, fault, cluster, item) WHERE fault = TRUE;

-- A span's endpoint is empty if row n of history holds it, at that place among its added ones.
-- address is empty if it has several.
DROP VIEW endpoints;
ALTER TABLE endpoint_history RENAME TO endpoint_spans;
ALTER TABLE endpoint_spans ADD COLUMN n INTEGER;
ALTER TABLE endpoint_spans ADD COLUMN place INTEGER;
ALTER TABLE endpoint_spans ADD COLUMN address TEXT NOT NULL DEFAULT '';
UPDATE endpoint_spans SET address = endpoint ->> '$.addresses[0]' WHERE to_ms = 253402300799999 AND json_array_length(endpoint, '$.addresses') = 1;
CREATE INDEX endpoint_spans_by_address ON endpoint_spans (shard, address, cluster, item) WHERE to_ms = 253402300799999;

CREATE VIEW endpoint_history AS
SELECT shard, cluster, item, id, from_ms, to_ms,
       coalesce((SELECT event -> ('$.added[' || s.place || ']') FROM history h WHERE h.shard = s.shard AND h.n = s.n), endpoint) AS endpoint
FROM endpoint_spans s;

CREATE VIEW endpoints AS
SELECT shard, cluster, from_ms / 1000.0 AS time, item AS service, endpoint ->> '$.addresses[0]' AS address,
       endpoint ->> '$.conditions.ready' AS ready, endpoint
FROM endpoint_history WHERE to_ms = 253402300799999;
