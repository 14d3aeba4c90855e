-- The index finds a vote, and each step of a team's task, under that team. It stores no rows, so this only adds a tag.
INSERT INTO finder (rowid, tags)
SELECT seq, 'i' || lower(items.body ->> 'team') || '0'
FROM events JOIN items
    ON items.kind = substr(events.kind, 1, instr(events.kind, '.') - 1)
    AND items.number = substr(events.body ->> ('$.data.' || items.kind), 2)
WHERE (events.kind GLOB 'motion.*' OR events.kind GLOB 'task.*')
    AND events.kind NOT IN ('motion.made', 'task.created')
    AND items.body ->> 'team' IS NOT NULL
ORDER BY seq;
