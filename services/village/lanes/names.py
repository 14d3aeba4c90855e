def full_name(model: str) -> str:
    """As Ollama lists it."""
    return model.lower() if ":" in model.rpartition("/")[2] else f"{model.lower()}:latest"
