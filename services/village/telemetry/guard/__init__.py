"""Sorts findings into those that the operator is told of, and those that are only logged."""
