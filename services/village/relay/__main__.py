"""The relay's container. pasta brings the chosen ports, and no others, to its own loopback."""

import asyncio
import functools
import re
import signal
import sys
from contextlib import closing, suppress
from pathlib import Path

FOLDER = Path("/village/run/relay")
_CHUNK_BYTES = 2**16
# Compose stops all containers at once. If the relay went before the runner, a lane would be recorded as unreachable.
_LINGER_SECONDS = 2


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Copies a stream, then closes the other side, so that the lane stops working on a reply that nobody awaits."""
    with closing(writer), suppress(OSError):
        while chunk := await reader.read(_CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()


async def _forward(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        from_lane, to_lane = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(_copy(reader, to_lane), _copy(from_lane, writer))


async def _answer_health(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer):
        await reader.read(_CHUNK_BYTES)
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n")


async def relay(ports: str) -> None:
    """Serves a Unix socket for each port until SIGTERM. `ports` holds numbers and ranges, such as `11434-11436`."""
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    for stale in FOLDER.glob("*.sock"):
        stale.unlink()
    for first, last in re.findall(r"(\d+)(?:-(\d+))?", ports):
        for port in range(int(first), int(last or first) + 1):
            await asyncio.start_unix_server(functools.partial(_forward, port), FOLDER / f"{port}.sock")
    await asyncio.start_unix_server(_answer_health, FOLDER / "api.sock")
    await stop.wait()
    await asyncio.sleep(_LINGER_SECONDS)


asyncio.run(relay(sys.argv[1]))
