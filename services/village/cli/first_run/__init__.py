"""Gets a machine from nothing to a running lane."""
