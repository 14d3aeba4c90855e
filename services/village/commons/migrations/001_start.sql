-- body is the event's JSON without prev and hash; the hash covers exactly those bytes.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    hash TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_kind ON events (kind);

-- Derived, to find events by what they are and say. Its rowid is their seq.
CREATE VIRTUAL TABLE finder USING fts5(tags, words, content='', columnsize=0, detail=column, tokenize='porter unicode61');

-- The end of the chain, kept apart so that events cut off the end are missed.
CREATE TABLE head (seq INTEGER NOT NULL, hash TEXT NOT NULL) STRICT;
INSERT INTO head VALUES (0, '0000000000000000000000000000000000000000000000000000000000000000');

-- How far each service's outbox has arrived.
CREATE TABLE sources (service TEXT PRIMARY KEY, received INTEGER NOT NULL) STRICT;

-- An index of board.posted events, which hold the text. author and recipient are keys.
CREATE TABLE posts (
    id INTEGER PRIMARY KEY,
    seq INTEGER NOT NULL,
    author TEXT NOT NULL,
    recipient TEXT NOT NULL,
    request_key TEXT
) STRICT;
CREATE INDEX posts_by_recipient ON posts (recipient);
CREATE INDEX posts_by_author ON posts (author);
CREATE UNIQUE INDEX posts_by_request ON posts (author, request_key) WHERE request_key IS NOT NULL;

-- Tasks, artifacts, teams and the like, as their events have left them. body is JSON, with residents' keys for ids.
CREATE TABLE items (
    kind TEXT NOT NULL,
    number INTEGER NOT NULL,
    state TEXT NOT NULL,
    changed INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (kind, number)
) STRICT;
CREATE INDEX items_by_state ON items (kind, state, number);
CREATE INDEX items_by_change ON items (kind, changed);
CREATE INDEX items_by_parent ON items (kind, json_extract(body, '$.parent'), number);

-- The first answer to each request that had an idempotency key.
CREATE TABLE answers (
    caller TEXT NOT NULL,
    request_key TEXT NOT NULL,
    request TEXT NOT NULL,
    answer TEXT NOT NULL,
    PRIMARY KEY (caller, request_key)
) STRICT;

-- Artifacts' files and manifests, each under its SHA-256.
CREATE TABLE blobs (digest TEXT PRIMARY KEY, content BLOB NOT NULL) STRICT;

-- Which artifact each resident last registered or adopted at a path, for the lineage of what it registers next.
CREATE TABLE copies (
    id INTEGER PRIMARY KEY,
    resident TEXT NOT NULL,
    path TEXT NOT NULL,
    artifact TEXT NOT NULL,
    UNIQUE (resident, path)
) STRICT;

-- The newest refusals of actions, each under its request's digest.
CREATE TABLE refusals (id INTEGER PRIMARY KEY, request TEXT NOT NULL UNIQUE, status INTEGER NOT NULL, detail TEXT NOT NULL) STRICT;
