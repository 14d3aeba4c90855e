"""Calculators, the Library, look-ups and judges, for residents and over MCP."""
