CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, draft TEXT NOT NULL) STRICT;

-- owner is a key. audience is 'shared', or the owner of a private record.
CREATE TABLE memories (
    id INTEGER PRIMARY KEY,
    owner TEXT NOT NULL,
    audience TEXT NOT NULL,
    kind TEXT NOT NULL,
    content TEXT NOT NULL,
    source_event ANY,
    confidence REAL,
    thread TEXT,
    metadata TEXT NOT NULL,
    created_at TEXT NOT NULL,
    expires_at TEXT,
    salt TEXT NOT NULL,
    request_key TEXT
) STRICT;
CREATE INDEX memories_by_audience ON memories (audience, expires_at);
CREATE INDEX memories_by_owner ON memories (owner, created_at);
CREATE UNIQUE INDEX memories_by_request ON memories (owner, request_key) WHERE request_key IS NOT NULL;

-- The search index, derived from memories. Its tokens are term_audience, so each audience has its own counts.
CREATE VIRTUAL TABLE shared_index USING fts5 (terms, content='', tokenize="ascii tokenchars '_'");
CREATE VIRTUAL TABLE private_index USING fts5 (terms, content='', tokenize="ascii tokenchars '_'");
CREATE VIRTUAL TABLE shared_terms USING fts5vocab (shared_index, row);
CREATE VIRTUAL TABLE private_terms USING fts5vocab (private_index, row);
CREATE TABLE audiences (audience TEXT PRIMARY KEY, records INTEGER NOT NULL, terms INTEGER NOT NULL) STRICT;
