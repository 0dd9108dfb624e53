-- 1 for an event that was added without a delay. It is due even if the clock has been set back.
ALTER TABLE retry_queue ADD COLUMN is_prompt INTEGER;
-- The token of a claim that lapsed, until another attempt begins. Its success still counts.
ALTER TABLE retry_queue ADD COLUMN lapsed_token INTEGER;

-- The event's key. If that is in use when the row is moved, the row is dropped.
ALTER TABLE retry_inbox ADD COLUMN key BLOB;
CREATE INDEX retry_inbox_key ON retry_inbox (function, key) WHERE key IS NOT NULL;
-- The end of the event's delay. As in retry_queue, 0 puts an event ahead of all that are due.
ALTER TABLE retry_inbox ADD COLUMN due_at INTEGER;

-- What the event had in retry_queue.
ALTER TABLE retry_dead_letters ADD COLUMN key BLOB;
ALTER TABLE retry_dead_letters ADD COLUMN enqueued_at INTEGER;
ALTER TABLE retry_dead_letters ADD COLUMN lapsed_token INTEGER;
-- JSON: how many attempts were made, how the last one ended, and its error's type.
ALTER TABLE retry_dead_letters ADD COLUMN attempts TEXT;

-- The settings of the workers in retry_workers, and of those that were there in the last minutes.
-- seen_at is renewed now and then while a worker lives.
CREATE TABLE retry_worker_settings (
    worker INTEGER PRIMARY KEY,
    function TEXT NOT NULL,
    seen_at INTEGER NOT NULL,
    concurrency INTEGER NOT NULL,
    on_success INTEGER NOT NULL,
    on_failure INTEGER NOT NULL,
    timeout INTEGER,
    policy TEXT
);
CREATE INDEX retry_worker_settings_function ON retry_worker_settings (function);

-- The times that do not count toward an event's age. A pause that goes on has no end yet.
CREATE TABLE retry_pause_spans (function TEXT NOT NULL, began_at INTEGER NOT NULL, ended_at INTEGER);
CREATE INDEX retry_pause_spans_function ON retry_pause_spans (function);

-- The records of timers' failed runs that wait for their destinations. taken_at is set while one is sent.
CREATE TABLE retry_timer_records (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    timer TEXT NOT NULL,
    taken_at INTEGER,
    record TEXT NOT NULL
);
CREATE INDEX retry_timer_records_timer ON retry_timer_records (timer, id);
