-- sqlite/002_indexes.sql gives the reason for each.

-- +goose Up
CREATE INDEX history_of_health ON history (shard, n) WHERE type || '' = 'health';
CREATE INDEX history_of_changes ON history (shard, n) WHERE type || '' = 'change';

ALTER TABLE items ADD COLUMN name TEXT COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN fault BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE items SET name = split_part(item, '/', CASE type WHEN 'object' THEN 3 ELSE 2 END), fault = NOT deleted AND EXISTS
    (SELECT 1 FROM history h WHERE h.shard = items.shard AND h.n = items.n
     AND CASE h.type WHEN 'object' THEN h.status <> 'True' ELSE as_jsonb(h.event) #>> '{backends,ready}' = '0' END)
WHERE type IN ('object', 'endpoints');
CREATE INDEX items_by_name ON items (shard, type, name, cluster, item) WHERE name <> '';
CREATE INDEX items_at_fault ON items (shard, type, fault, cluster, item) WHERE fault = TRUE;

ALTER TABLE endpoint_history RENAME TO endpoint_spans;
ALTER TABLE endpoint_spans ADD COLUMN n BIGINT, ADD COLUMN place INTEGER, ADD COLUMN address TEXT COLLATE "C" NOT NULL DEFAULT '';
UPDATE endpoint_spans SET address = as_jsonb(endpoint) #>> '{addresses,0}'
WHERE to_ms = 253402300799999 AND jsonb_array_length(as_jsonb(endpoint) -> 'addresses') = 1;
CREATE INDEX endpoint_spans_by_address ON endpoint_spans (shard, address, cluster, item) WHERE to_ms = 253402300799999;

CREATE VIEW endpoint_history AS
SELECT shard, cluster, item, id, from_ms, to_ms,
       coalesce((SELECT (event::json -> 'added' -> s.place)::text FROM history h WHERE h.shard = s.shard AND h.n = s.n), endpoint) AS endpoint
FROM endpoint_spans s;

CREATE OR REPLACE VIEW endpoints AS
SELECT shard, cluster, to_timestamp(from_ms / 1000.0) AS time, item AS service, as_jsonb(endpoint) #>> '{addresses,0}' AS address,
       (as_jsonb(endpoint) #>> '{conditions,ready}')::boolean AS ready, as_jsonb(endpoint) AS endpoint
FROM endpoint_history WHERE to_ms = 253402300799999;

-- Whoever was granted the table may read the view that takes its name.
-- +goose StatementBegin
DO $$
DECLARE reader TEXT;
BEGIN
    FOR reader IN SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(relacl) WHERE oid = 'endpoint_spans'::regclass AND privilege_type = 'SELECT'
    LOOP
        EXECUTE 'GRANT SELECT ON endpoint_history TO ' || reader;
    END LOOP;
END $$;
-- +goose StatementEnd
