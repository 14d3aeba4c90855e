-- For charts. sums is JSON: each series with its sum and count in the step that starts at slot, in Unix seconds.
CREATE TABLE points (span TEXT NOT NULL, slot INTEGER NOT NULL, sums TEXT NOT NULL, PRIMARY KEY (span, slot)) STRICT;

CREATE TABLE findings (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    lasts INTEGER NOT NULL,
    last_at TEXT NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX findings_by_subject ON findings (kind, subject);
CREATE INDEX findings_by_time ON findings (last_at);
CREATE INDEX findings_that_last ON findings (kind, subject) WHERE lasts;

-- The guard's.
CREATE TABLE evaluations (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, digest TEXT NOT NULL, prompt TEXT NOT NULL, body TEXT NOT NULL
) STRICT;

-- The rest is derived from the record. This is how far that has been read, as JSON.
CREATE TABLE progress (body TEXT NOT NULL) STRICT;
INSERT INTO progress VALUES ('{}');

-- hour is the start of a stamp, or empty for the sum of all hours. resident is a key.
CREATE TABLE tallies (
    hour TEXT NOT NULL,
    resident TEXT NOT NULL,
    model TEXT NOT NULL,
    name TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (hour, resident, model, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE topics (
    hour TEXT NOT NULL,
    resident TEXT NOT NULL,
    model TEXT NOT NULL,
    topic INTEGER NOT NULL,
    texts INTEGER NOT NULL,
    PRIMARY KEY (hour, resident, model, topic)
) STRICT, WITHOUT ROWID;

-- A hash of each piece of work that a resident has done.
CREATE TABLE deeds (mark INTEGER PRIMARY KEY) STRICT;

-- Who made each artifact or asserted each task, so that a later verdict counts for that hour and model.
CREATE TABLE credits (
    item TEXT PRIMARY KEY,
    hour TEXT NOT NULL,
    resident TEXT NOT NULL,
    model TEXT NOT NULL,
    verified INTEGER NOT NULL DEFAULT 0,
    adopted INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
