-- What the operator has been told, and what waits for a channel, as JSON.
CREATE TABLE ledger (body TEXT NOT NULL) STRICT;
INSERT INTO ledger VALUES ('{}');
