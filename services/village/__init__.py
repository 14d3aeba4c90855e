"""AI Village: a persistent society of local language models."""
