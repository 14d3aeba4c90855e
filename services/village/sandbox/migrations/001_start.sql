CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, draft TEXT NOT NULL) STRICT;

-- Each resident's Unix user in the stack. No row is ever removed, so no uid is used twice.
CREATE TABLE accounts (owner TEXT PRIMARY KEY, uid INTEGER NOT NULL UNIQUE) STRICT;

-- Every command is a job. head and tail are the ends of its output, with cut bytes missing between them.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    owner TEXT NOT NULL,
    command TEXT NOT NULL,
    place TEXT NOT NULL,
    cause TEXT,
    request_key TEXT,
    salt TEXT NOT NULL,
    started_at TEXT NOT NULL,
    background INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL DEFAULT 'running',
    ended_at TEXT,
    -- The order in which background jobs ended, which is how their owners read on.
    ending INTEGER,
    exit_code INTEGER,
    head TEXT NOT NULL DEFAULT '',
    tail TEXT NOT NULL DEFAULT '',
    cut INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE UNIQUE INDEX jobs_by_request ON jobs (owner, request_key) WHERE request_key IS NOT NULL;
CREATE INDEX jobs_by_ending ON jobs (owner, ending) WHERE ending IS NOT NULL;
CREATE INDEX jobs_running ON jobs (owner) WHERE state = 'running';

-- The newest refusals of actions, each under its request's digest.
CREATE TABLE refusals (id INTEGER PRIMARY KEY, request TEXT NOT NULL UNIQUE, status INTEGER NOT NULL, detail TEXT NOT NULL) STRICT;

-- Every browser operation. request and answer are JSON, and answer is null while it is under way.
CREATE TABLE visits (
    id INTEGER PRIMARY KEY,
    owner TEXT NOT NULL,
    operation TEXT NOT NULL,
    request TEXT NOT NULL,
    cause TEXT,
    request_key TEXT,
    salt TEXT NOT NULL,
    answer TEXT
) STRICT;
CREATE UNIQUE INDEX visits_by_request ON visits (owner, request_key) WHERE request_key IS NOT NULL;

-- The newest, as JPEG, each under its SHA-256 and with the last visit that showed it.
CREATE TABLE screenshots (
    digest TEXT PRIMARY KEY,
    visit INTEGER NOT NULL,
    size INTEGER NOT NULL,
    content BLOB NOT NULL
) STRICT;
CREATE INDEX screenshots_by_visit ON screenshots (visit, size);
