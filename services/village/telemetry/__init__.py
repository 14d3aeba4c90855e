"""Watches the village from outside. Nothing that it learns reaches a resident."""
