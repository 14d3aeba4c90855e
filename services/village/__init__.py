"""AI Village: a persistent society of local language models."""

__version__ = "0.2.0"
