-- Finds the events of a day. Those that every turn brings are left out, which keeps it small.
-- The time is cut out of the text, since a damaged body would make a JSON function fail.
CREATE INDEX events_by_time ON events (substr(body, instr(body, '"at":"') + 6, 24), kind)
    WHERE kind NOT GLOB 'turn.*' AND kind NOT GLOB 'job.*';

-- These find the artifacts that are built on others, and those among them that call others.
CREATE INDEX items_built_on_others ON items (kind, number)
    WHERE json_extract(body, '$.parent') NOT NULL OR json_array_length(body, '$.relies_on') > 0;
CREATE INDEX items_relying_on_others ON items (kind, number) WHERE json_array_length(body, '$.relies_on') > 0;
