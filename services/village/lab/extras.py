from importlib.util import find_spec

from village.core.errors import Unavailable

_MODULES = {"lab": ("pyarrow", "scipy"), "ray": ("pyarrow", "scipy", "ray")}


def require(extra: str) -> None:
    if not all(map(find_spec, _MODULES[extra])):
        raise Unavailable(f"This needs more packages: pip install 'ai-village[{extra}]'")
