"""The server in the nursery and in the forge, which runs the commands that the habitat sends.

It keeps no record and holds no token, since only the habitat has its socket.
"""

import asyncio
from collections.abc import AsyncIterator, Callable

from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict

from village.contracts.gauges import Gauge, Gauges
from village.core.errors import NotFound
from village.runtime.app import create_service_app
from village.runtime.tokens import CallerDirectory
from village.sandbox.confinement import Command, ConfinedProcess, Usage, read_to_end
from village.sandbox.schemas import Gpu
from village.sandbox.users import Users


class PlaceOffering(BaseModel):
    """What the nursery or the forge has for commands to use."""

    gpus: list[Gpu]
    recipe: str | None = None
    """The command that starts the training recipe, if the image has its libraries."""


class Frame(BaseModel):
    """One line of the answer to a command. The first is empty, and the last has the exit code."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    output: bytes = b""
    exit_code: int | None = None

    def to_line(self) -> str:
        return self.model_dump_json() + "\n"


def create_gauges_app(directory: CallerDirectory, read: Callable[[], list[Gauge]]) -> FastAPI:
    """Returns the app that tells telemetry about the cards.

    It has a socket of its own, since the other one runs commands.
    """
    app = create_service_app("gauges", directory)

    @app.get("/v1/gauges")
    async def gauges() -> Gauges:
        return Gauges(cards=await asyncio.to_thread(read))

    return app


def create_app(
    name: str, directory: CallerDirectory, inventory: Callable[[], list[Gpu]], recipe: str | None = None
) -> FastAPI:
    app = create_service_app(name, directory)
    users = Users()
    running = dict[int, ConfinedProcess]()
    draining = set[asyncio.Task[bytes]]()

    def find(job: int) -> ConfinedProcess:
        if job not in running:
            raise NotFound(f"Job {job} has ended.")
        return running[job]

    @app.get("/v1/offering")
    async def offering() -> PlaceOffering:
        return PlaceOffering(gpus=await asyncio.to_thread(inventory), recipe=recipe)

    @app.post("/v1/commands")
    async def run(command: Command) -> StreamingResponse:
        async def stream_frames() -> AsyncIterator[str]:
            process = running[command.job] = await users.start(command)
            try:
                yield Frame().to_line()
                while output := await process.read():
                    yield Frame(output=output).to_line()
                yield Frame(exit_code=await process.wait()).to_line()
            finally:  # so a command ends with the habitat that asked for it
                running.pop(command.job).kill()
                task = asyncio.create_task(read_to_end(process))
                draining.add(task)
                task.add_done_callback(draining.discard)

        return StreamingResponse(stream_frames(), media_type="application/x-ndjson")

    @app.get("/v1/commands/{job}/usage")
    async def usage(job: int) -> Usage:
        return await find(job).measure_usage()

    @app.delete("/v1/commands/{job}", status_code=204)
    async def kill(job: int) -> None:
        find(job).kill()

    return app
