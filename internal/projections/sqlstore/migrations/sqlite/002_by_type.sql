-- These find a fleet's health and change events among many of other types. Only a query that
-- repeats the expression can use them, so those of one cluster keep to history_by_cluster.

-- +goose Up
CREATE INDEX history_of_health ON history (shard, n) WHERE type || '' = 'health';
CREATE INDEX history_of_changes ON history (shard, n) WHERE type || '' = 'change';
