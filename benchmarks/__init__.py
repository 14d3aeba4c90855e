"""Measures the figures in docs/reference/figures.md, by running the `village` command as a user would."""
