"""Renders the manual's reference pages from the code. Each page has a module, and `write_reference.py` runs them."""
