CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, draft TEXT NOT NULL) STRICT;

-- A row never changes. owner and cited_author are keys. audience is 'shared', or the owner of a private record.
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
    standing TEXT NOT NULL,
    hedged INTEGER NOT NULL,
    cites TEXT,
    cited_author TEXT,
    repeats INTEGER REFERENCES memories,
    answers INTEGER REFERENCES memories,
    salt TEXT NOT NULL,
    request_key TEXT
) STRICT;
CREATE INDEX memories_by_audience ON memories (audience, expires_at);
CREATE INDEX memories_by_owner ON memories (owner, created_at);
CREATE INDEX memories_by_thread ON memories (audience, thread) WHERE thread IS NOT NULL;
CREATE UNIQUE INDEX memories_by_request ON memories (owner, request_key) WHERE request_key IS NOT NULL;

-- A memory is withdrawn, corrected, disputed or refuted. reason is the memory that corrects or disputes it.
CREATE TABLE revisions (
    id INTEGER PRIMARY KEY,
    memory INTEGER NOT NULL REFERENCES memories,
    state TEXT NOT NULL,
    reviser TEXT NOT NULL,
    reason INTEGER UNIQUE REFERENCES memories,
    at TEXT NOT NULL
) STRICT;
CREATE INDEX revisions_by_memory ON revisions (memory);

-- The rest is derived from those two.

-- The memories that a revision bears on. Of several, the weightiest gives the state.
CREATE TABLE affected (
    memory INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    state TEXT NOT NULL,
    weight INTEGER NOT NULL,
    PRIMARY KEY (memory, revision)
) STRICT, WITHOUT ROWID;
CREATE INDEX affected_by_revision ON affected (revision);

CREATE VIEW records AS SELECT *, coalesce(
    (SELECT state FROM affected WHERE memory = memories.id ORDER BY weight DESC LIMIT 1), 'current'
) AS state FROM memories;

-- The graph. A target is M12, T3, A7, turn:5 or post:9.
CREATE TABLE links (
    memory INTEGER NOT NULL,
    relation TEXT NOT NULL,
    target TEXT NOT NULL,
    PRIMARY KEY (memory, relation, target)
) STRICT, WITHOUT ROWID;
CREATE INDEX links_by_target ON links (target);

-- The search index. gist is a hash of what a record claims; follows is the one before it in its thread.
CREATE TABLE wordings (id INTEGER PRIMARY KEY, follows INTEGER, gist INTEGER NOT NULL, terms TEXT NOT NULL) STRICT;
CREATE INDEX wordings_by_predecessor ON wordings (follows) WHERE follows IS NOT NULL;
CREATE INDEX wordings_by_gist ON wordings (gist);
-- For each term, Roaring bitmaps of the ids that have it. The term '' has every id that has been filed.
CREATE TABLE postings (term TEXT NOT NULL, block INTEGER NOT NULL, ids BLOB NOT NULL, PRIMARY KEY (term, block)) STRICT;
CREATE TABLE audiences (audience TEXT PRIMARY KEY, records INTEGER NOT NULL, terms INTEGER NOT NULL) STRICT;

-- The projections' outbox. Each keeps the number and the mark of the last change that it has, so one that was emptied,
-- or was fed from another copy of this file, is noticed.
CREATE TABLE changes (number INTEGER PRIMARY KEY, memory INTEGER NOT NULL, mark TEXT NOT NULL) STRICT;
CREATE TABLE projections (
    name TEXT PRIMARY KEY,
    store TEXT NOT NULL DEFAULT (lower(hex(randomblob(8)))),
    position INTEGER NOT NULL DEFAULT 0,
    served INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO projections (name) VALUES ('chroma'), ('neo4j');

-- The newest refusals of actions, each under its request's digest.
CREATE TABLE refusals (id INTEGER PRIMARY KEY, request TEXT NOT NULL UNIQUE, status INTEGER NOT NULL, detail TEXT NOT NULL) STRICT;
