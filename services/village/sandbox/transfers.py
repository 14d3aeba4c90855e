"""Moves files into and out of the habitat: artifacts, models, texts and the operator's gifts."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from village.commons.schemas.artifacts import ArtifactAnswer
from village.contracts.bundles import Bundle
from village.contracts.ids import EVERYONE
from village.core.errors import NotFound, Refused, TooLarge
from village.runtime.client import Origin
from village.runtime.context import ServiceContext
from village.runtime.tokens import Caller
from village.sandbox.home_access import HomeAccess
from village.sandbox.homes import Tree
from village.sandbox.jobs import Jobs
from village.sandbox.schemas import FilesGiven, HomeText, NewCopy, NewGift
from village.sandbox.schemas.training import HomeModel, NewModelCopy
from village.sandbox.watchdog import COMMONS, Watchdog
from village.sandbox.weights import WeightsStore

_GIVEN = "given"
"""The folder for a gift whose own name is taken."""


@dataclass(frozen=True)
class Transfers:
    """Copies files for residents while the sandbox is open and their homes have room, and for the operator."""

    context: ServiceContext
    jobs: Jobs
    home_access: HomeAccess
    watchdog: Watchdog
    weights: WeightsStore
    check_open: Callable[[], None]

    async def pack(self, resident: Caller, path: str) -> Bundle:
        self.check_open()
        return await self.home_access.pack(resident, path)

    async def unpack(self, resident: Caller, new_copy: NewCopy) -> str:
        self._check_room(resident)
        path = await self.home_access.unpack(resident, Tree.from_bundle(new_copy.bundle), new_copy.label)
        self.watchdog.touch(resident.key)
        return path

    async def register_model(self, resident: Caller, model: HomeModel, origin: Origin) -> ArtifactAnswer:
        """Streams a model from the resident's home into the weights store, and registers it."""
        self.check_open()
        async with self.home_access.open_files(resident, model.path) as (path, files):
            details = dict(model) | {"author": resident.id, "path": path}
            return await self.weights.register(files, details, origin)

    async def copy_model(self, resident: Caller, new_copy: NewModelCopy) -> str:
        self._check_room(resident)
        if not await self.watchdog.has_room(resident.key, sum(file.size for file in new_copy.weights)):
            raise Refused("That model does not fit into your home. Delete some files first.")
        with self.weights.open_files(new_copy.weights) as files:
            path = await self.home_access.unpack(resident, Tree(new_copy.path, files), new_copy.label)
        self.watchdog.touch(resident.key)
        return path

    async def give(self, gift: NewGift) -> str:
        """Puts the operator's files into a home or into /commons, records that, and returns their path there."""
        tree = Tree.from_bundle(gift.bundle)
        resident = None if gift.to is None else self.context.directory.find(gift.to)
        if gift.to is not None and (not resident or resident.kind != "resident" or resident.retired):
            raise NotFound("Name a resident who lives here. `village status` lists them.")
        owner = resident.key if resident else COMMONS
        if not await self.watchdog.has_room(owner, gift.bundle.size):
            limit = "VILLAGE_MAX_HOME_MIB" if resident else "VILLAGE_MAX_COMMONS_MIB"
            raise TooLarge(f"{gift.bundle.path} does not fit there within {limit}. Raise that, or give less.")
        if resident:
            path = await self.home_access.unpack(resident, tree, _GIVEN)
        else:
            path = f"/commons/{await self.home_access.unpack_in_commons(tree, _GIVEN)}"
        digest = hashlib.sha256(gift.bundle.manifest()).hexdigest()
        given = FilesGiven(to=resident.id if resident else EVERYONE, path=path, digest=digest, size=gift.bundle.size)
        await self.jobs.record_intervention(given, "private" if resident else "public")
        return path

    async def read_text(self, resident: Caller, path: str) -> HomeText:
        """Reads a file that the resident means to write, and refuses now if that could not be done."""
        self._check_room(resident)
        return await self.home_access.read_text(resident, path)

    async def write_text(self, resident: Caller, file: HomeText) -> None:
        self._check_room(resident)
        await self.home_access.write_text(resident, file)
        self.watchdog.touch(resident.key)

    def _check_room(self, resident: Caller) -> None:
        self.check_open()
        if self.watchdog.is_full(resident.key):
            raise Refused("Your home is full. Delete some files first.")
