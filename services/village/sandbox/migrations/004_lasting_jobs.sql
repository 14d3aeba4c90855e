-- lasting is 'yes' while a job runs or waits to be started again, and 'restarted' once another has taken its place.
ALTER TABLE jobs ADD COLUMN lasting TEXT;
CREATE INDEX jobs_lasting ON jobs (owner) WHERE lasting = 'yes';
