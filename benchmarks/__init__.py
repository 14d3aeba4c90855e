"""Measures the figures in docs/figures.md, by running the `village` command as a user would."""
