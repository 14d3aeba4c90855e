"""The weights store, which keeps the files of models once each, under their digests, and never holds one in memory."""

import asyncio
import errno
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from village.commons.models_client import ModelsClient
from village.commons.schemas.artifacts import ArtifactAnswer
from village.commons.schemas.models import NewModel
from village.contracts.ids import OPERATOR
from village.contracts.models import StoredFile
from village.core.errors import Damaged, NotFound, Refused, TooLarge, Unavailable
from village.core.files import hash_file, make_private_folder
from village.runtime.client import Origin
from village.sandbox.homes import OpenFile
from village.sandbox.watchdog import MIB

_SHARES = 4


@dataclass
class WeightsStore:
    """Stores files for the models that the commons lists, and deletes those that it lists no longer."""

    folder: Path
    commons: ModelsClient
    get_quota_mib: Callable[[], int]
    _changing: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held from a file's storing until its model is registered, so that it is not taken for unused meanwhile."""

    def measure(self) -> int:
        return sum(path.stat().st_size for path in self._list_files())

    async def check_room(self, author: str, size: int) -> None:
        """Raises TooLarge unless so many more bytes fit the quota, and the share of it that one resident may take."""
        quota_mib = self.get_quota_mib()
        if not quota_mib:
            return
        own = (await self.commons.list_kept_weights()).bytes_by_author.get(author, 0)
        if author != OPERATOR and own + size > quota_mib * MIB // _SHARES:
            raise TooLarge(f"Your models may take {quota_mib // _SHARES} MiB, and this does not fit. Retire one.")
        if self.measure() + size > quota_mib * MIB:
            raise TooLarge(f"The weights of all models may take {quota_mib} MiB, and this does not fit.")

    async def register(self, files: list[OpenFile], details: dict[str, Any], origin: Origin) -> ArtifactAnswer:
        """Stores files and registers them as one model, with the other fields of `NewModel` from `details`.

        If either fails, no file of theirs stays.
        """
        sizes = [os.fstat(file.stream.fileno()).st_size for file in files]
        async with self._changing:
            try:
                if sum(sizes) > self.get_quota_mib() * MIB // _SHARES:  # this is refused before anything is read
                    await self.check_room(details["author"], sum(sizes))
                new_bytes = 0
                for file, size in zip(files, sizes, strict=True):
                    new_bytes += 0 if await asyncio.to_thread(self._has, file) else size
                if new_bytes:
                    await self.check_room(details["author"], new_bytes)
                weights = [await asyncio.to_thread(self._store, *pair) for pair in zip(files, sizes, strict=True)]
                return await self.commons.register_model(NewModel(**details, weights=weights), origin)
            finally:
                with suppress(Unavailable):
                    await self._delete_unused()

    async def delete_unused(self) -> None:
        async with self._changing:
            await self._delete_unused()

    @contextmanager
    def open_files(self, weights: list[StoredFile]) -> Iterator[list[OpenFile]]:
        with ExitStack() as opened:
            try:
                streams = [opened.enter_context((self.folder / file.digest).open("rb")) for file in weights]
            except FileNotFoundError:
                raise NotFound("Those weights have been deleted. Choose another artifact.") from None
            yield [OpenFile(file.path, file.executable, stream) for file, stream in zip(weights, streams, strict=True)]

    async def verify(self) -> None:
        async with self._changing:
            for digest in (await self.commons.list_kept_weights()).digests:
                path = self.folder / digest
                if not path.is_file() or await asyncio.to_thread(hash_file, path) != digest:
                    raise Damaged(f"{path} holds a model's weights, and is missing or does not match its hash.")

    def _list_files(self) -> list[Path]:
        return [path for path in self.folder.glob("*") if path.is_file() and not path.name.startswith(".")]

    async def _delete_unused(self) -> None:
        if files := list(filter(Path.is_file, self.folder.glob("*"))):
            kept = set((await self.commons.list_kept_weights()).digests)
            for path in files:
                if path.name not in kept:
                    path.unlink()

    def _has(self, file: OpenFile) -> bool:
        digest = hashlib.sha256()
        while piece := file.stream.read(MIB):
            digest.update(piece)
        return (self.folder / digest.hexdigest()).exists()

    def _store(self, file: OpenFile, size: int) -> StoredFile:
        """Copies up to `size` bytes in pieces. The digest is that of what was copied, since the file may change."""
        file.stream.seek(0)
        draft = make_private_folder(self.folder) / ".draft"
        digest = hashlib.sha256()
        try:
            with draft.open("wb") as copy:
                while piece := file.stream.read(min(MIB, size - copy.tell())):
                    digest.update(piece)
                    copy.write(piece)
                copy.flush()
                os.fsync(copy.fileno())
                stored = StoredFile(
                    path=file.path, executable=file.executable, size=copy.tell(), digest=digest.hexdigest()
                )
            draft.replace(self.folder / stored.digest)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise Refused("The disk is full, so the weights were not stored. Make room, and try again.") from None
            raise
        finally:
            draft.unlink(missing_ok=True)
        return stored
