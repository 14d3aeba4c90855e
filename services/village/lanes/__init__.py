"""Clients for model endpoints, and a scripted endpoint for tests."""
