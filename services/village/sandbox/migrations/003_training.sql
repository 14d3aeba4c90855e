-- The models that the operator has made available. Each lies in bases/NAME until it is removed.
CREATE TABLE bases (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    parameters INTEGER NOT NULL,
    removed INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE UNIQUE INDEX bases_by_name ON bases (name) WHERE NOT removed;

-- Every training. terms, items and evaluation are JSON, and items is kept only while it runs.
CREATE TABLE trainings (
    id INTEGER PRIMARY KEY,
    owner TEXT NOT NULL,
    cause TEXT,
    request_key TEXT,
    terms TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'running',
    -- How often its process was started. Each start has a lease of its own.
    starts INTEGER NOT NULL DEFAULT 0,
    reason TEXT,
    artifact TEXT,
    evaluation TEXT,
    items TEXT
) STRICT;
CREATE UNIQUE INDEX trainings_by_request ON trainings (owner, request_key) WHERE request_key IS NOT NULL;
CREATE INDEX trainings_by_owner ON trainings (owner, id);
