"""Keeps the memory of a process that runs for months at what it really uses."""

import asyncio
import ctypes
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 2000
_TRIM_SECONDS = 30


async def keep_lean() -> None:
    """Each call to a lane leaves a cycle that holds its whole prompt, and glibc keeps the gaps that those leave."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    while trim:
        await asyncio.sleep(_TRIM_SECONDS)
        trim(0)
