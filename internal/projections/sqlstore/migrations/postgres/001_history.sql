-- docs/sql.md describes every table and view. sqlite/ holds the same for SQLite.

-- +goose Up
CREATE TABLE shards (
    shard        TEXT COLLATE "C" PRIMARY KEY,
    seq          BIGINT NOT NULL DEFAULT 0,
    chain        TEXT NOT NULL DEFAULT '',
    n            BIGINT NOT NULL DEFAULT 0,
    oldest_ms    BIGINT NOT NULL DEFAULT 0,
    latest_ms    BIGINT NOT NULL DEFAULT 0,
    whole        BOOLEAN NOT NULL DEFAULT TRUE,
    restarted_ms BIGINT
);

-- event and endpoint are text, because jsonb refuses \u0000 and reorders fields. The views give jsonb.
CREATE TABLE history (
    shard    TEXT COLLATE "C" NOT NULL,
    n        BIGINT NOT NULL,
    time_ms  BIGINT NOT NULL,
    seq      BIGINT NOT NULL,
    type     TEXT COLLATE "C" NOT NULL,
    cluster  TEXT COLLATE "C" NOT NULL,
    item     TEXT COLLATE "C" NOT NULL,
    deleted  BOOLEAN NOT NULL,
    implied  BOOLEAN NOT NULL,
    phase    TEXT,
    status   TEXT,
    reason   TEXT,
    healthy  TEXT,
    labels   TEXT,
    from_ms  BIGINT,
    to_ms    BIGINT,
    event    TEXT NOT NULL,
    PRIMARY KEY (shard, n)
);
CREATE INDEX history_by_time ON history (shard, time_ms, n);
CREATE INDEX history_by_cluster ON history (shard, cluster, type, n) INCLUDE (time_ms, phase);
CREATE INDEX history_by_item ON history (shard, cluster, type, item, n) WHERE item <> '';

CREATE TABLE items (
    shard   TEXT COLLATE "C" NOT NULL,
    type    TEXT COLLATE "C" NOT NULL,
    cluster TEXT COLLATE "C" NOT NULL,
    item    TEXT COLLATE "C" NOT NULL,
    n       BIGINT NOT NULL,
    deleted BOOLEAN NOT NULL,
    PRIMARY KEY (shard, type, cluster, item)
);

CREATE TABLE endpoint_history (
    shard    TEXT COLLATE "C" NOT NULL,
    cluster  TEXT COLLATE "C" NOT NULL,
    item     TEXT COLLATE "C" NOT NULL,
    id       TEXT COLLATE "C" NOT NULL,
    from_ms  BIGINT NOT NULL,
    to_ms    BIGINT NOT NULL,
    endpoint TEXT NOT NULL
);
CREATE INDEX endpoint_history_by_service ON endpoint_history (shard, cluster, item, to_ms, id);

CREATE FUNCTION as_jsonb(text) RETURNS jsonb IMMUTABLE LANGUAGE sql AS 'SELECT replace($1, ''\u0000'', ''\ufffd'')::jsonb';

CREATE VIEW events AS
SELECT shard, n, to_timestamp(time_ms / 1000.0) AS time, time_ms, seq, type, cluster, item, deleted, status, reason, as_jsonb(event) AS event
FROM history WHERE NOT implied;

CREATE VIEW latest AS
SELECT i.shard, i.type, i.cluster, i.item, to_timestamp(h.time_ms / 1000.0) AS time, h.phase, h.status, h.reason, h.healthy,
       h.labels::jsonb AS labels, as_jsonb(h.event) AS event
FROM items i JOIN history h ON h.shard = i.shard AND h.n = i.n WHERE NOT i.deleted;

CREATE VIEW clusters AS
SELECT shard, cluster, time, status AS ready, reason, healthy, phase, event ->> 'version' AS version, labels
FROM latest WHERE type = 'health';

CREATE VIEW conditions AS
SELECT l.shard, l.cluster, c.value ->> 'type' AS type, c.value ->> 'status' AS status, c.value ->> 'reason' AS reason,
       c.value ->> 'message' AS message, (c.value ->> 'lastTransitionTime')::timestamptz AS since
FROM latest l, jsonb_array_elements(l.event -> 'conditions') c WHERE l.type = 'health';

CREATE VIEW objects AS
SELECT shard, cluster, time, event ->> 'group' AS api_group, event ->> 'kind' AS kind, event ->> 'namespace' AS namespace,
       event ->> 'name' AS name, event ->> 'revision' AS revision, status, reason, event ->> 'message' AS message
FROM latest WHERE type = 'object';

CREATE VIEW services AS
SELECT shard, cluster, time, item AS service, (event #>> '{backends,total}')::int AS total, (event #>> '{backends,ready}')::int AS ready,
       (event #>> '{backends,serving}')::int AS serving, (event #>> '{backends,terminating}')::int AS terminating
FROM latest WHERE type = 'endpoints';

CREATE VIEW endpoints AS
SELECT shard, cluster, to_timestamp(from_ms / 1000.0) AS time, item AS service, as_jsonb(endpoint) #>> '{addresses,0}' AS address,
       (as_jsonb(endpoint) #>> '{conditions,ready}')::boolean AS ready, as_jsonb(endpoint) AS endpoint
FROM endpoint_history WHERE to_ms = 253402300799999;

CREATE VIEW cluster_groups AS
SELECT shard, item AS name, time, status AS ready, healthy, (event ->> 'clusters')::int AS clusters,
       (event #>> '{counts,Ready,True}')::int AS ready_clusters, (event #>> '{counts,Healthy,True}')::int AS healthy_clusters
FROM latest WHERE type = 'group';

CREATE VIEW cluster_history AS
SELECT shard, cluster, to_timestamp(time_ms / 1000.0) AS time, time_ms,
       lead(time_ms) OVER (PARTITION BY shard, cluster ORDER BY n) AS until_ms, status AS ready, reason, healthy, phase, labels::jsonb AS labels
FROM history WHERE type = 'health' AND NOT implied;
