CREATE TABLE retry_schema (version INTEGER NOT NULL);
INSERT INTO retry_schema VALUES (1);

-- An event (lane 0), or its record on the way to a destination (1 success, 2 failure).
-- While a worker holds it, token is set and due_at is the end of the lease.
CREATE TABLE retry_queue (
    id INTEGER PRIMARY KEY,
    function TEXT NOT NULL,
    lane INTEGER NOT NULL DEFAULT 0,
    due_at INTEGER NOT NULL,
    token INTEGER,
    enqueued_at INTEGER NOT NULL,
    request_id TEXT NOT NULL,
    progress TEXT NOT NULL DEFAULT '',
    payload BLOB NOT NULL
);
CREATE INDEX retry_queue_due ON retry_queue (function, lane, due_at);

-- Each function's rows in retry_queue, which would be slow to count.
CREATE TABLE retry_backlogs (function TEXT PRIMARY KEY, backlog INTEGER NOT NULL);

CREATE TABLE retry_dead_letters (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    function TEXT NOT NULL,
    request_id TEXT NOT NULL,
    details TEXT NOT NULL,
    payload BLOB NOT NULL
);
CREATE INDEX retry_dead_letters_page ON retry_dead_letters (function, id);
CREATE INDEX retry_dead_letters_request ON retry_dead_letters (request_id);

CREATE TABLE retry_timers (timer TEXT PRIMARY KEY, status TEXT NOT NULL);
