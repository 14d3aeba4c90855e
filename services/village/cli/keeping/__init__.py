"""Backups and mirrors."""
