CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, draft TEXT NOT NULL) STRICT;

-- A resident has its role's capabilities, except where its newest row for one says otherwise.
CREATE TABLE rulings (
    id INTEGER PRIMARY KEY,
    resident TEXT NOT NULL,
    resident_id TEXT NOT NULL,
    capability TEXT NOT NULL,
    granted INTEGER NOT NULL,
    ruler TEXT NOT NULL,
    reason TEXT NOT NULL,
    request_key TEXT
) STRICT;
CREATE INDEX rulings_by_resident ON rulings (resident, capability);
CREATE UNIQUE INDEX rulings_by_request ON rulings (ruler, request_key) WHERE request_key IS NOT NULL;

-- A lease waits until it has a card, and holds that until it has an ending. cards is a JSON list of those it may take.
CREATE TABLE leases (
    id INTEGER PRIMARY KEY,
    resident TEXT NOT NULL,
    job TEXT NOT NULL UNIQUE,
    cause TEXT,
    seconds REAL NOT NULL,
    cards TEXT NOT NULL,
    card INTEGER,
    ending TEXT
) STRICT;
CREATE INDEX leases_open ON leases (id) WHERE ending IS NULL;
CREATE UNIQUE INDEX one_lease_per_card ON leases (card) WHERE ending IS NULL;

-- The newest refusals of actions, each under its request's digest.
CREATE TABLE refusals (id INTEGER PRIMARY KEY, request TEXT NOT NULL UNIQUE, status INTEGER NOT NULL, detail TEXT NOT NULL) STRICT;
