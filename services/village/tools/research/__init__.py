"""Look-ups outside the village."""
