"""Checks that the packages of an optional feature are installed."""

from importlib.util import find_spec

from village.core.errors import Unavailable

_MODULES = {
    "lab": ("pyarrow", "scipy"),
    "ray": ("pyarrow", "scipy", "ray"),
    "convert": ("gguf", "ml_dtypes", "safetensors"),
    "graph": ("neo4j",),
    "semantic": ("chromadb", "onnxruntime", "safetensors"),
}


def require_extra(extra: str, what: str = "This") -> None:
    """Raises Unavailable unless the extra is installed. `what` names the feature in the message."""
    if not all(map(find_spec, _MODULES[extra])):
        raise Unavailable(
            f"{what} needs more packages. In a checkout, run `make setup`; else install the `{extra}` extra."
        )
