"""Exact calculators."""
