"""Tells the operator of troubles, of their end, and of what residents write, through any number of channels."""
