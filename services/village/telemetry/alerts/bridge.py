"""Lets a program that speaks only TCP reach a port of the host's loopback, for which the relay has a Unix socket."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from village.runtime.sockets import open_socket_address

_CHUNK_BYTES = 2**16


@asynccontextmanager
async def open_bridge(relay_socket: Path) -> AsyncIterator[int]:
    """Yields a port on this container's own loopback that leads to the socket."""

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError), open_socket_address(relay_socket) as address:
            from_relay, to_relay = await asyncio.open_unix_connection(address)
            await asyncio.gather(_copy(reader, to_relay), _copy(from_relay, writer))

    with closing(await asyncio.start_server(forward, "127.0.0.1", 0)) as server:
        yield server.sockets[0].getsockname()[1]


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while chunk := await reader.read(_CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
