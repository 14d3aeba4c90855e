-- All of this is derived from the files. name is what a wikilink calls the file, and links what it calls others.
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    medium TEXT NOT NULL,
    stamp TEXT NOT NULL,
    digest TEXT NOT NULL,
    labels TEXT NOT NULL,
    problem TEXT,
    lacks_meaning INTEGER NOT NULL,
    lacks_images INTEGER NOT NULL
) STRICT;
CREATE INDEX files_by_name ON files (name);

CREATE TABLE links (
    name TEXT NOT NULL, file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE, PRIMARY KEY (name, file)
) STRICT, WITHOUT ROWID;
CREATE INDEX links_by_file ON links (file);

CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
    heading TEXT,
    page INTEGER,
    terms TEXT NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX passages_by_file ON passages (file);

-- For each term or label, a Roaring bitmap of the passages that have it. A label has a colon, and '' is on them all.
CREATE TABLE postings (term TEXT PRIMARY KEY, ids BLOB NOT NULL) STRICT;

CREATE TABLE spaces (name TEXT PRIMARY KEY, fingerprint TEXT NOT NULL) STRICT;
CREATE TABLE vectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    space TEXT NOT NULL,
    passage INTEGER NOT NULL REFERENCES passages ON DELETE CASCADE,
    vector BLOB NOT NULL
) STRICT;
CREATE INDEX vectors_by_passage ON vectors (passage);
