-- docs/sql.md describes every table and view. postgres/ holds the same for PostgreSQL.

-- +goose Up
CREATE TABLE shards (
    shard        TEXT PRIMARY KEY,
    seq          INTEGER NOT NULL DEFAULT 0,
    chain        TEXT NOT NULL DEFAULT '',
    n            INTEGER NOT NULL DEFAULT 0,
    oldest_ms    INTEGER NOT NULL DEFAULT 0,
    latest_ms    INTEGER NOT NULL DEFAULT 0,
    whole        BOOLEAN NOT NULL DEFAULT TRUE,
    restarted_ms INTEGER
);

CREATE TABLE history (
    shard    TEXT NOT NULL,
    n        INTEGER NOT NULL,
    time_ms  INTEGER NOT NULL,
    seq      INTEGER NOT NULL,
    type     TEXT NOT NULL,
    cluster  TEXT NOT NULL,
    item     TEXT NOT NULL,
    deleted  BOOLEAN NOT NULL,
    implied  BOOLEAN NOT NULL,
    phase    TEXT,
    status   TEXT,
    reason   TEXT,
    healthy  TEXT,
    labels   TEXT,
    from_ms  INTEGER,
    to_ms    INTEGER,
    event    TEXT NOT NULL,
    PRIMARY KEY (shard, n)
);
CREATE INDEX history_by_time ON history (shard, time_ms, n);
CREATE INDEX history_by_cluster ON history (shard, cluster, type, n, time_ms, phase);
CREATE INDEX history_by_item ON history (shard, cluster, type, item, n) WHERE item <> '';

CREATE TABLE items (
    shard   TEXT NOT NULL,
    type    TEXT NOT NULL,
    cluster TEXT NOT NULL,
    item    TEXT NOT NULL,
    n       INTEGER NOT NULL,
    deleted BOOLEAN NOT NULL,
    PRIMARY KEY (shard, type, cluster, item)
) WITHOUT ROWID;

CREATE TABLE endpoint_history (
    shard    TEXT NOT NULL,
    cluster  TEXT NOT NULL,
    item     TEXT NOT NULL,
    id       TEXT NOT NULL,
    from_ms  INTEGER NOT NULL,
    to_ms    INTEGER NOT NULL,
    endpoint TEXT NOT NULL
);
CREATE INDEX endpoint_history_by_service ON endpoint_history (shard, cluster, item, to_ms, id);

CREATE VIEW events AS
SELECT shard, n, time_ms / 1000.0 AS time, time_ms, seq, type, cluster, item, deleted, status, reason, event
FROM history WHERE NOT implied;

CREATE VIEW latest AS
SELECT i.shard, i.type, i.cluster, i.item, h.time_ms / 1000.0 AS time, h.phase, h.status, h.reason, h.healthy, h.labels, h.event
FROM items i CROSS JOIN history h ON h.shard = i.shard AND h.n = i.n WHERE NOT i.deleted;

CREATE VIEW clusters AS
SELECT shard, cluster, time, status AS ready, reason, healthy, phase, event ->> 'version' AS version, labels
FROM latest WHERE type = 'health';

CREATE VIEW conditions AS
SELECT l.shard, l.cluster, c.value ->> 'type' AS type, c.value ->> 'status' AS status, c.value ->> 'reason' AS reason,
       c.value ->> 'message' AS message, unixepoch(c.value ->> 'lastTransitionTime') AS since
FROM latest l, json_each(l.event, '$.conditions') c WHERE l.type = 'health';

CREATE VIEW objects AS
SELECT shard, cluster, time, event ->> 'group' AS api_group, event ->> 'kind' AS kind, event ->> 'namespace' AS namespace,
       event ->> 'name' AS name, event ->> 'revision' AS revision, status, reason, event ->> 'message' AS message
FROM latest WHERE type = 'object';

CREATE VIEW services AS
SELECT shard, cluster, time, item AS service, event ->> '$.backends.total' AS total, event ->> '$.backends.ready' AS ready,
       event ->> '$.backends.serving' AS serving, event ->> '$.backends.terminating' AS terminating
FROM latest WHERE type = 'endpoints';

CREATE VIEW endpoints AS
SELECT shard, cluster, from_ms / 1000.0 AS time, item AS service, endpoint ->> '$.addresses[0]' AS address,
       endpoint ->> '$.conditions.ready' AS ready, endpoint
FROM endpoint_history WHERE to_ms = 253402300799999;

CREATE VIEW cluster_groups AS
SELECT shard, item AS name, time, status AS ready, healthy, event ->> 'clusters' AS clusters,
       event ->> '$.counts.Ready.True' AS ready_clusters, event ->> '$.counts.Healthy.True' AS healthy_clusters
FROM latest WHERE type = 'group';

CREATE VIEW cluster_history AS
SELECT shard, cluster, time_ms / 1000.0 AS time, time_ms,
       lead(time_ms) OVER (PARTITION BY shard, cluster ORDER BY n) AS until_ms, status AS ready, reason, healthy, phase, labels
FROM history WHERE type = 'health' AND NOT implied;
