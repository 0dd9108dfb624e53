-- Migrations only add, so that workers of an earlier release can go on using the database. Those
-- insert into retry_backlogs and retry_timers without naming columns, so neither may gain one.
CREATE TABLE retry_migrations (number INTEGER PRIMARY KEY);
INSERT INTO retry_migrations VALUES (1);

-- The processes that have workers, each with the time of its last heartbeat. A row of retry_queue
-- whose token, shifted right by 24 bits, is one of these ids stays that process's whatever due_at
-- says.
CREATE TABLE retry_processes (id INTEGER PRIMARY KEY, seen_at INTEGER NOT NULL);
CREATE TABLE retry_workers (id INTEGER PRIMARY KEY, process INTEGER NOT NULL, function TEXT NOT NULL);
CREATE INDEX retry_workers_function ON retry_workers (function);
CREATE INDEX retry_queue_held ON retry_queue (token) WHERE token IS NOT NULL;

-- How many leases in a row ended without a result.
ALTER TABLE retry_queue ADD COLUMN lapses INTEGER;
-- The workers that could not read the event: each id with a space on both sides.
ALTER TABLE retry_queue ADD COLUMN refused_by TEXT;
-- While the event waits or runs, no other with this key is added.
ALTER TABLE retry_queue ADD COLUMN key BLOB;
CREATE UNIQUE INDEX retry_queue_key ON retry_queue (function, key) WHERE key IS NOT NULL AND lane = 0;

-- The events whose place in the queue does not tell their age.
CREATE INDEX retry_queue_put_back ON retry_queue (function, enqueued_at)
    WHERE lane = 0 AND token IS NULL AND due_at <> enqueued_at;

-- Events added in a caller's own transaction. Workers move them to retry_queue.
CREATE TABLE retry_inbox (
    id INTEGER PRIMARY KEY,
    function TEXT NOT NULL,
    enqueued_at INTEGER NOT NULL DEFAULT (CAST((julianday('now') - 2440587.5) * 86400e6 AS INTEGER)),
    request_id TEXT NOT NULL,
    payload TEXT NOT NULL
);
CREATE INDEX retry_inbox_function ON retry_inbox (function);

-- The functions whose events no worker claims.
CREATE TABLE retry_pauses (function TEXT PRIMARY KEY);

-- The singleton timers that are being run. A lock counts while its worker's id, shifted right by
-- 24 bits, is in retry_processes.
CREATE TABLE retry_timer_locks (timer TEXT PRIMARY KEY, worker INTEGER NOT NULL);
