CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, draft TEXT NOT NULL) STRICT;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

-- A write to the Library is stored with its steps before any file is touched, and loses them once they are done.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    author TEXT NOT NULL,
    client TEXT,
    cause TEXT,
    request_key TEXT UNIQUE,
    operation TEXT NOT NULL,
    path TEXT NOT NULL,
    moved_to TEXT,
    old_version TEXT,
    version TEXT,
    steps TEXT,
    result TEXT
) STRICT;
CREATE INDEX unfinished_changes ON changes (id) WHERE steps IS NOT NULL;

-- sent_at is the real time of a request that left the machine.
CREATE TABLE lookups (
    id INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    asker TEXT NOT NULL,
    request_key TEXT UNIQUE,
    service TEXT NOT NULL,
    operation TEXT NOT NULL,
    query TEXT NOT NULL,
    outcome TEXT NOT NULL,
    detail TEXT NOT NULL,
    sent_at REAL,
    in_journal INTEGER NOT NULL
) STRICT;
CREATE INDEX lookups_sent ON lookups (service, sent_at) WHERE sent_at IS NOT NULL;

-- What was fetched, and what the judges answered.
CREATE TABLE answers (key TEXT PRIMARY KEY, expires_at TEXT NOT NULL, body TEXT NOT NULL) STRICT;
CREATE INDEX answers_by_expiry ON answers (expires_at);

CREATE TABLE kinds (name TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;
CREATE TABLE evaluations (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, digest TEXT NOT NULL, prompt TEXT NOT NULL, body TEXT NOT NULL
) STRICT;

-- registration is the client's metadata, as JSON. No client has a secret.
CREATE TABLE clients (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    client_id TEXT NOT NULL UNIQUE,
    registration TEXT NOT NULL,
    registered_at TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'waiting',
    scopes TEXT NOT NULL DEFAULT '',
    last_token_at TEXT
) STRICT;

-- Codes, access tokens and refresh tokens, by their SHA-256. All that stem from one login share its `login`.
CREATE TABLE secrets (
    digest TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    client INTEGER NOT NULL REFERENCES clients ON DELETE CASCADE,
    login TEXT NOT NULL,
    scopes TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    is_spent INTEGER NOT NULL DEFAULT 0,
    details TEXT NOT NULL DEFAULT '{}'
) STRICT;

-- The newest refusals of actions, each under its request's digest.
CREATE TABLE refusals (id INTEGER PRIMARY KEY, request TEXT NOT NULL UNIQUE, status INTEGER NOT NULL, detail TEXT NOT NULL) STRICT;
