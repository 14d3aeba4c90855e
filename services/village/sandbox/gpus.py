"""The cards that this container was given. Old cards and drivers lack calls, so any figure may be missing."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pynvml

from village.sandbox.schemas import Gpu

MIB = 2**20


def _guarded(call: Callable[..., Any], *arguments: Any) -> Any:
    with suppress(pynvml.NVMLError, OSError, UnicodeError):
        return call(*arguments)
    return None


def _describe(card: int, handle: Any) -> Gpu:
    memory = _guarded(pynvml.nvmlDeviceGetMemoryInfo, handle)
    capability = _guarded(pynvml.nvmlDeviceGetCudaComputeCapability, handle)
    return Gpu(
        card=card,
        name=_guarded(pynvml.nvmlDeviceGetName, handle),
        memory_mib=memory and memory.total // MIB,
        free_mib=memory and memory.free // MIB,
        compute_capability=capability and "{}.{}".format(*capability),
        driver=_guarded(pynvml.nvmlSystemGetDriverVersion),
    )


def inventory() -> list[Gpu]:
    """Empty with no driver."""
    _guarded(pynvml.nvmlInit)
    try:
        cards = range(_guarded(pynvml.nvmlDeviceGetCount) or 0)
        handles = {card: _guarded(pynvml.nvmlDeviceGetHandleByIndex, card) for card in cards}
        return [_describe(card, handle) for card, handle in handles.items() if handle is not None]
    finally:
        _guarded(pynvml.nvmlShutdown)
