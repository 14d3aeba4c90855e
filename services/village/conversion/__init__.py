"""Reads base models in Hugging Face's format, and merges an adapter into one to make a GGUF file."""
