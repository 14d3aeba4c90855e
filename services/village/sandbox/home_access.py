"""Lets the sandbox service itself read and write in a resident's home."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from typing import TypeVar

from village.contracts.bundles import Bundle
from village.contracts.ids import EVERYONE, home_in_sandbox
from village.runtime.tokens import Caller
from village.sandbox import homes
from village.sandbox.confinement import Command, Habitat
from village.sandbox.jobs import Jobs
from village.sandbox.schemas import HomeText

T = TypeVar("T")


class HomeAccess:
    """Lists a home's files and copies bundles in and out, with only the rights of the home's owner."""

    def __init__(self, habitat: Habitat, jobs: Jobs) -> None:
        self._habitat = habitat
        self._jobs = jobs
        self._listings: dict[str, dict[str, int]] = {}
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def forget_listing(self, owner: str) -> None:
        self._listings.pop(owner, None)

    async def list_files(self, resident: Caller) -> dict[str, int]:
        """Lists the home's files. The list is cached until a command of the resident's starts or ends."""
        if resident.key not in self._listings and self._habitat.folders.home(resident.key).exists():
            # It is stored before it is filled, so that a command which starts meanwhile still discards it.
            listing = self._listings[resident.key] = {}
            listing |= await self._run_in_home(resident, lambda home, command: homes.list_files(home))
            return listing
        return self._listings.get(resident.key, {})

    async def pack(self, resident: Caller, path: str) -> Bundle:
        return await self._run_in_home(
            resident, lambda home, command: homes.pack(home, home_in_sandbox(command.key), path)
        )

    @asynccontextmanager
    async def open_files(self, resident: Caller, typed_path: str) -> AsyncIterator[tuple[str, list[homes.OpenFile]]]:
        """Yields the path that the resident means, and the files there. They can be read without its rights."""
        path = homes.resolve(home_in_sandbox(resident.key), typed_path)
        with ExitStack() as opened:
            yield path, await self._run_in_home(resident, lambda home, _: homes.open_files(home, path, opened))

    async def unpack(self, resident: Caller, tree: homes.Tree, label: str) -> str:
        path = await self._run_in_home(resident, lambda home, command: homes.unpack(home, tree, label))
        self.forget_listing(resident.key)
        return path

    async def unpack_in_commons(self, tree: homes.Tree, label: str) -> str:
        def unpack() -> str:
            with self._habitat.enter_commons() as commons:
                return homes.unpack(commons, replace(tree, is_shared=True), label, "/commons")

        async with self._locks[EVERYONE]:
            return await asyncio.to_thread(unpack)

    async def read_text(self, resident: Caller, typed_path: str) -> HomeText:
        path = homes.resolve(home_in_sandbox(resident.key), typed_path)
        return HomeText(path=path, text=await self._run_in_home(resident, lambda home, _: homes.read_text(home, path)))

    async def write_text(self, resident: Caller, file: HomeText) -> None:
        path = homes.resolve(home_in_sandbox(resident.key), file.path)
        await self._run_in_home(resident, lambda home, _: homes.write_text(home, path, file.text))
        self.forget_listing(resident.key)

    async def _run_in_home(self, resident: Caller, work: Callable[[int, Command], T]) -> T:
        """Calls `work` in a thread, as the home's owner and with the home's descriptor."""

        def run_as_owner() -> T:
            with self._habitat.enter_home(command) as home:
                return work(home, command)

        command = Command(0, resident.id, await self._jobs.ensure_uid(resident), "")
        async with self._locks[resident.key]:
            await self._habitat.prepare_home(command)
            return await asyncio.to_thread(run_as_owner)
