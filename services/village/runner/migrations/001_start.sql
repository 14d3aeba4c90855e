CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, draft TEXT NOT NULL) STRICT;

-- Village-wide values, as JSON: the village's id and parent, the applied settings, the pause.
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
INSERT INTO facts VALUES ('id', json_quote(lower(hex(randomblob(8)))));

-- Each under its SHA-256, which the journal has.
CREATE TABLE manifests (digest TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- Text that many turns share, stored once under its SHA-256.
CREATE TABLE texts (id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, text TEXT NOT NULL) STRICT;

-- An episode ends when the resident's epoch moves on, as a restart or a new genome makes it.
CREATE TABLE residents (
    key TEXT PRIMARY KEY,
    settings TEXT NOT NULL,
    retired INTEGER NOT NULL DEFAULT 0,
    paused INTEGER NOT NULL DEFAULT 0,
    epoch INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL DEFAULT '{}'
) STRICT;

CREATE TABLE episodes (
    id INTEGER PRIMARY KEY,
    resident TEXT NOT NULL REFERENCES residents,
    opening INTEGER NOT NULL REFERENCES texts
) STRICT;

-- A turn's prompt is its episode's opening, each earlier observation and reply of the episode, and its own observation.
-- offered is its schema: a JSON list with the id of each branch's text, and after that id any choices for its fields.
-- sent_screenshots is JSON: the hash of each that the prompt had, by the place of its message. screenshot is the result's.
-- outcome is null between the decision and the end of the action.
CREATE TABLE turns (
    id INTEGER PRIMARY KEY,
    resident TEXT NOT NULL REFERENCES residents,
    resident_id TEXT NOT NULL,
    episode INTEGER NOT NULL REFERENCES episodes,
    round INTEGER,
    at TEXT NOT NULL,
    observation TEXT NOT NULL,
    offered TEXT NOT NULL,
    sent_screenshots TEXT,
    action TEXT,
    reply TEXT,
    failure TEXT,
    salt TEXT NOT NULL,
    outcome TEXT,
    result TEXT,
    screenshot TEXT,
    ended_at TEXT
) STRICT;
CREATE INDEX turns_by_resident ON turns (resident);
CREATE INDEX turns_by_episode ON turns (episode);
CREATE INDEX turns_unfinished ON turns (id) WHERE outcome IS NULL;
CREATE INDEX turns_failed ON turns (resident) WHERE failure IS NOT NULL;

-- Under rounds, what a turn's decision or action learnt from outside: a JSON list of ids of texts, in order.
CREATE TABLE tapes (
    turn INTEGER NOT NULL REFERENCES turns,
    step TEXT NOT NULL,
    inputs TEXT NOT NULL,
    PRIMARY KEY (turn, step)
) STRICT;

-- Every call to a lane. Timings and error text stay here, out of the journal and out of prompts.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    resident TEXT NOT NULL REFERENCES residents,
    turn INTEGER UNIQUE REFERENCES turns,
    purpose TEXT NOT NULL,
    at TEXT NOT NULL,
    model TEXT NOT NULL,
    waited_seconds REAL NOT NULL,
    seconds REAL NOT NULL,
    reading_seconds REAL,
    prompt_tokens INTEGER,
    reply_tokens INTEGER,
    error TEXT,
    rejected TEXT,
    prose INTEGER NOT NULL
) STRICT;

CREATE TABLE notes (
    id INTEGER PRIMARY KEY,
    resident TEXT NOT NULL REFERENCES residents,
    request_key TEXT NOT NULL UNIQUE,
    content TEXT NOT NULL,
    salt TEXT NOT NULL
) STRICT;
CREATE INDEX notes_by_resident ON notes (resident);

-- The question and the reply of a call that was no decision. follows is the turn after which it was asked.
CREATE TABLE asides (
    call INTEGER PRIMARY KEY REFERENCES calls,
    follows INTEGER REFERENCES turns,
    question TEXT NOT NULL,
    offered TEXT NOT NULL,
    reply TEXT,
    request_key TEXT UNIQUE
) STRICT;

-- Every version of each resident's digest, as JSON.
CREATE TABLE digests (
    id INTEGER PRIMARY KEY,
    resident TEXT NOT NULL REFERENCES residents,
    at TEXT NOT NULL,
    body TEXT NOT NULL,
    salt TEXT NOT NULL
) STRICT;
CREATE INDEX digests_by_resident ON digests (resident);

-- The memories and posts that a resident has ever been shown, and the claims that it was told have fallen.
CREATE TABLE shown (
    resident TEXT NOT NULL REFERENCES residents,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (resident, kind, name)
) STRICT, WITHOUT ROWID;

-- The newest refusals of actions, each under its request's digest.
CREATE TABLE refusals (id INTEGER PRIMARY KEY, request TEXT NOT NULL UNIQUE, status INTEGER NOT NULL, detail TEXT NOT NULL) STRICT;

-- A scenario's ticks, each with its tick.ended as JSON. day is the real one, in UTC, and stays out of the journal.
CREATE TABLE ticks (
    id INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    ended TEXT NOT NULL,
    day TEXT NOT NULL,
    tokens INTEGER NOT NULL
) STRICT;
CREATE INDEX ticks_by_day ON ticks (day, tokens);

-- Its world as the last tick left it, as JSON.
CREATE TABLE world (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL) STRICT;
