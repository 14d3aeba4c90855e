"""What a scenario plugs into. The scenarios themselves are found by their entry points."""
