-- A resident's state gets a named field for each cursor and for each kind of thing that it was shown.
CREATE TEMP TABLE cursor_names (old TEXT, new TEXT);
INSERT INTO cursor_names VALUES
    ('board read', 'board_read'),
    ('direct', 'direct_messages'),
    ('heard', 'heard_at_turn'),
    ('looked', 'items_at_last_test'),
    ('failed', 'items_at_failed_test');

CREATE TEMP TABLE shown_names (old TEXT, new TEXT);
INSERT INTO shown_names VALUES
    ('action', 'actions'),
    ('reply', 'replies'),
    ('peer', 'peers'),
    ('partner', 'partners'),
    ('post', 'posts'),
    ('village', 'villages'),
    ('offer', 'offers'),
    ('file', 'files'),
    ('listed', 'home_listing'),
    ('job', 'jobs'),
    ('place', 'places'),
    ('warning', 'warnings'),
    ('useful', 'useful_capabilities'),
    ('listing', 'artifact_listings'),
    ('memory', 'memories'),
    ('own memory', 'own_memories'),
    ('peer''s memory', 'peer_memories'),
    ('line', 'digest_lines'),
    ('fallen', 'fallen_claims'),
    ('restored', 'withdrawn_disputes'),
    ('library link', 'library_links'),
    ('library note', 'library_notes'),
    ('library folder', 'library_folders');

-- Each step is a statement of its own, since json_set cannot change what the same call has inserted.
UPDATE residents SET state = json_set(state, '$.seen', state -> '$.attention') WHERE state -> '$.attention' IS NOT NULL;

UPDATE residents SET state = json_set(
    state,
    '$.answered', json((
        SELECT json_group_object(coalesce(new, entry.key), entry.value)
        FROM json_each(state, '$.answered') AS entry LEFT JOIN cursor_names ON old = entry.key
    )),
    '$.seen.cursors', json((
        SELECT json_group_object(coalesce(new, entry.key), entry.value)
        FROM json_each(state, '$.attention.cursors') AS entry LEFT JOIN cursor_names ON old = entry.key
    )),
    '$.seen.shown', json((
        SELECT json_group_object(new, json(entry.value))
        FROM json_each(state, '$.attention.shown') AS entry JOIN shown_names ON old = entry.key
    ))
) WHERE state -> '$.attention' IS NOT NULL;

UPDATE residents SET state = json_set(
    json_remove(state, '$.attention'),
    '$.seen.shown.goals', json(coalesce(state -> '$.attention.shown.goal', '[]')),
    '$.seen.shown.checkpoint_step', state ->> '$.attention.shown.checkpoint[0]',
    '$.seen.shown.library_cut_text', state ->> '$.attention.shown."library text that goes on"[0]',
    '$.seen.shown.library_next_page', json(nullif(state -> '$.attention.shown."library list that goes on"', '[]')),
    -- Each was a version, a space and a path.
    '$.seen.shown.library_versions', json((
        SELECT json_group_object(substr(value, instr(value, ' ') + 1), substr(value, 1, instr(value, ' ') - 1))
        FROM json_each(state, '$.attention.shown."library version"')
    ))
) WHERE state -> '$.attention' IS NOT NULL;

DROP TABLE cursor_names;
DROP TABLE shown_names;
