"""Who takes a turn when."""
