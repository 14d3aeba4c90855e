"""Embeds passages, by their meaning and by how a picture or a page looks. Either model may be out of reach."""

import asyncio
import base64
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, ClassVar, Literal

import httpx
from pyroaring import BitMap

from village.contracts.progress import Progress
from village.core.errors import OutOfReach, Refused, Unavailable, VillageError
from village.lanes.embedder import LaneEmbedder
from village.lanes.errors import Unreachable
from village.lanes.hosts import ModelHosts
from village.runtime.database import Connection, Database, Row
from village.search.models import Embedder, ModelFiles, load_embedder
from village.search.passages import split_into_chunks
from village.text.plain import to_json
from village.tools.library import contents
from village.tools.library.folder import LibraryFolders
from village.tools.schemas.library import IndexReport, Skipped

if TYPE_CHECKING:
    from village.search.image_embedder import ImageEmbedder
    from village.tools.library.matrix import Matrix

log = logging.getLogger(__name__)
Vectors = list[tuple[int, list[float]]]
_TEXTS_AT_ONCE = 16
_LANE_SECONDS = 120
_PIXELS = 512


class VectorSpace(ABC):
    """The vectors that one model gives the Library's passages. Another model means embedding them all again."""

    name: ClassVar[Literal["meaning", "images"]]

    def __init__(self, database: Database) -> None:
        self._database = database
        self._matrix: Matrix | None = None
        self._opening = asyncio.Lock()
        self._searching = asyncio.Lock()

    async def fill(self, progress: Progress, report: IndexReport, paths: list[str] | None = None) -> None:
        """Embeds the files that lack vectors, in one transaction each. Raises OutOfReach."""
        with self._translating_errors():
            fingerprint = await self._open()
            if self._read_fingerprint() != fingerprint:
                await self._database.write(lambda db: self._reset(db, fingerprint))
            path_filter = "AND path IN (SELECT value FROM json_each(:paths))" if paths is not None else ""
            query = f"SELECT id, path FROM files WHERE lacks_{self.name} {path_filter} ORDER BY id"
            files = self._database.rows(query, {"paths": to_json(paths)})
            progress.step = f"Embedding {self.name}"
            progress.done = 0
            progress.total = len(files)
            for file, path in files:
                try:
                    await self._fill_file(file, path)
                    report.embedded += 1
                except (Unavailable, contents.DecoderStopped) as error:  # the next run tries this one again
                    log.warning("%r was not embedded: %s", path, error)
                    report.skipped.append(
                        Skipped(path=path, problem=f"It was not embedded for {self.name}. See the log.")
                    )
                progress.done += 1

    async def find_nearest(self, query: str, groups: list[BitMap], count: int) -> dict[int, float]:
        """Returns the cosine of each passage that is among the nearest to the query in its group. Raises OutOfReach."""
        from village.tools.library.matrix import Matrix

        with self._translating_errors():
            fingerprint = await self._open()
            if fingerprint != self._read_fingerprint():
                raise OutOfReach(
                    "The Library has not been indexed with this model. "
                    "Use the tool library_index, or for a village run `village library index`."
                )
            vector = await self._embed_query(query)
        async with self._searching:
            if not self._matrix or self._matrix.fingerprint != fingerprint:
                self._matrix = Matrix(self.name, fingerprint)
            matrix = self._matrix
            return await self._database.read(lambda db: matrix.find_nearest(db, vector, groups, count))

    async def close(self) -> None:
        self._matrix = None

    @abstractmethod
    async def _open(self) -> str:
        """Makes the model ready, and returns its fingerprint."""

    @abstractmethod
    async def _embed_query(self, query: str) -> list[float]: ...

    @abstractmethod
    async def _embed_file(self, path: str, passages: list[Row]) -> Vectors: ...

    async def _fill_file(self, file: int, path: str) -> None:
        from village.tools.library.matrix import pack_vector

        passages = self._database.rows("SELECT * FROM passages WHERE file = ? ORDER BY id", [file])
        problem = None
        try:
            rows = [
                (self.name, passage, pack_vector(vector)) for passage, vector in await self._embed_file(path, passages)
            ]
        except contents.DecoderStopped:
            raise
        except Refused as error:
            rows = []
            problem = str(error)

        def store(db: Connection) -> None:
            lacks = f"lacks_{self.name}"
            mark_done = f"UPDATE files SET {lacks} = 0, problem = coalesce(?, problem) WHERE id = ? AND {lacks}"
            if db.execute(mark_done, [problem, file]).rowcount:  # a file that has changed meanwhile has another id
                db.executemany("INSERT INTO vectors VALUES (NULL, ?, ?, ?)", rows)

        await self._database.write(store)

    def _read_fingerprint(self) -> str | None:
        fingerprint: str | None = self._database.value("SELECT fingerprint FROM spaces WHERE name = ?", [self.name])
        return fingerprint

    def _reset(self, db: Connection, fingerprint: str) -> None:
        """Deletes another model's vectors, and marks their files to be embedded again."""
        embedded_files = "SELECT file FROM passages JOIN vectors ON passage = passages.id WHERE space = ?"
        db.execute(f"UPDATE files SET lacks_{self.name} = 1 WHERE id IN ({embedded_files})", [self.name])
        db.execute("DELETE FROM vectors WHERE space = ?", [self.name])
        db.execute("INSERT OR REPLACE INTO spaces VALUES (?, ?)", [self.name, fingerprint])

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turns any failure of the model into OutOfReach, so that a search can go on without it."""
        try:
            yield
        except (Unreachable, OutOfReach) as error:
            raise OutOfReach(f"The search by {self.name} is left out. {error}") from None
        except (VillageError, httpx.HTTPError, TimeoutError, ValueError, LookupError) as error:
            log.warning("The Library's model for %s failed: %r", self.name, error)
            raise OutOfReach(f"The search by {self.name} is left out: its model failed. See the log.") from None


class MeaningSpace(VectorSpace):
    """Vectors for the meaning of texts, from a local model or from a lane."""

    name = "meaning"

    def __init__(self, database: Database, model: ModelFiles | LaneEmbedder, hosts: ModelHosts) -> None:
        super().__init__(database)
        self._model = model
        self._hosts = hosts
        self._embedder: Embedder | None = model if isinstance(model, LaneEmbedder) else None

    async def close(self) -> None:
        if self._embedder:
            await self._embedder.close()

    async def _open(self) -> str:
        if isinstance(self._model, LaneEmbedder):
            await self._hosts.require(self._model.http)
            return await asyncio.wait_for(self._model.fingerprint(), _LANE_SECONDS)
        async with self._opening:
            self._embedder = self._embedder or await asyncio.to_thread(load_embedder, self._model)
        return await self._embedder.fingerprint()

    async def _embed_query(self, query: str) -> list[float]:
        return (await self._embed(split_into_chunks(query)[:1]))[0]

    async def _embed_file(self, path: str, passages: list[Row]) -> Vectors:
        title = contents.get_stem(path)
        parts = [
            (row["id"], f"{title}: {chunk}")
            for row in passages
            if row["text"]
            for chunk in split_into_chunks(row["text"])
        ]
        vectors: list[list[float]] = []
        for start in range(0, len(parts), _TEXTS_AT_ONCE):
            vectors += await self._embed([text for _, text in parts[start : start + _TEXTS_AT_ONCE]])
        return [(passage, vector) for (passage, _), vector in zip(parts, vectors, strict=True)]

    async def _embed(self, texts: list[str]) -> list[list[float]]:
        assert self._embedder
        return await asyncio.wait_for(self._embedder.embed(texts), _LANE_SECONDS)


class ImageSpace(VectorSpace):
    """Vectors for how pictures and the pages of PDFs look, which can be searched with words."""

    name = "images"

    def __init__(self, database: Database, model: ModelFiles, folders: LibraryFolders) -> None:
        super().__init__(database)
        self._model = model
        self._folders = folders
        self._embedder: ImageEmbedder | None = None

    async def _open(self) -> str:
        def load() -> "ImageEmbedder":
            from village.search.image_embedder import ImageEmbedder

            return self._model.load(ImageEmbedder)

        async with self._opening:
            self._embedder = self._embedder or await asyncio.to_thread(load)
        return self._embedder.fingerprint

    async def _embed_query(self, query: str) -> list[float]:
        assert self._embedder
        return await asyncio.to_thread(self._embedder.embed_words, query)

    async def _embed_file(self, path: str, passages: list[Row]) -> Vectors:
        assert self._embedder
        first_passages = {row["page"] or 1: row["id"] for row in reversed(passages)}
        return [
            (
                first_passages[number],
                await asyncio.to_thread(self._embedder.embed_picture, base64.b64decode(page.content)),
            )
            for number, page in enumerate(await contents.render(self._folders, path, _PIXELS), 1)
            if number in first_passages
        ]
