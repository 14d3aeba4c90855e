"""The `village` command, and the wiring of an embedded village."""
