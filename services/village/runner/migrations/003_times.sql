-- One day's turns and calls can be found without reading those of a month.
CREATE INDEX turns_by_time ON turns (at);
CREATE INDEX calls_by_time ON calls (at);
