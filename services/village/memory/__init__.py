"""The memory gateway."""
