-- The index now holds Markdown links and the properties of templates. A file with no stamp is read again.
UPDATE files SET stamp = '' WHERE path LIKE '%.md';
