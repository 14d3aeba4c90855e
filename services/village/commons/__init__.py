"""The journal and the Board."""
