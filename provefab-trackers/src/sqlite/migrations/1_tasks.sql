-- Times are microseconds since the Unix epoch.

CREATE TABLE tasks (
    -- AUTOINCREMENT, so that the number of a pruned task is never given out again.
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL,
    version INTEGER NOT NULL,
    live INTEGER NOT NULL,
    wake_at INTEGER,
    document TEXT NOT NULL
) STRICT;

-- Finished tasks are in neither index, so they cost a poll nothing.
CREATE INDEX live_tasks ON tasks (project) WHERE live = 1;
CREATE INDEX due_tasks ON tasks (wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    entry TEXT NOT NULL
) STRICT;

CREATE INDEX entries_of_task ON entries (task);

CREATE TABLE claims (
    name TEXT NOT NULL,
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    tag INTEGER NOT NULL,
    -- The bits of an unsigned number.
    amount INTEGER NOT NULL,
    until INTEGER,
    PRIMARY KEY (name, task, tag)
) STRICT, WITHOUT ROWID;

CREATE INDEX expiring_claims ON claims (until) WHERE until IS NOT NULL;
