"""Runs a resident's commands, confined."""
