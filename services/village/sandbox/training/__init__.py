"""Trains adapters on base models, in the nursery or in a sandbox on this host, and evaluates them."""
