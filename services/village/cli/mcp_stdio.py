"""`village mcp`, which serves the tools over MCP on stdio.

Whoever can start it can read the village's key, so it acts for the operator.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from village.console.output import warn
from village.contracts.events import short_digest
from village.contracts.outside_clients import make_client_label
from village.core.clock import SystemClock
from village.core.errors import BadSettings, Refused, Unavailable
from village.core.files import DEFAULT_ENV, default_root
from village.core.tasks import in_background
from village.downloads.library_models import build_library_setup, provide_library, provide_library_models
from village.embedded.changes import connect_founded
from village.embedded.configuration import load_env
from village.embedded.connection import is_running
from village.runtime.client import Origin
from village.settings.briefs import ToolsBrief
from village.settings.configuration import Configuration, load_environment_settings
from village.text.plain import encodable
from village.tools import catalogue
from village.tools.client import ToolsClient
from village.tools.library.setup import LibrarySetup
from village.tools.library.watching import watch_folders
from village.tools.mcp.server import LocalTools, serve_stdio
from village.tools.schemas.base import SCOPES, Catalogue
from village.tools.service import Tools
from village.tools.store import ToolsStore
from village.tools.toolset import Toolset
from village.tools.users import User


@dataclass(frozen=True)
class _VillageTools:
    """A village's tools. It connects anew for each call, since the village may start or stop while a client is open."""

    configuration: Configuration
    origin: Origin
    indexed: asyncio.Event
    """It is set while no file of the Library has changed since the last index run."""

    async def catalogue(self) -> Catalogue:
        async with connect_founded(self.configuration) as clients:
            return await clients.tools.catalogue()

    async def use(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        async with connect_founded(self.configuration) as clients:
            is_stopped = not is_running(self.configuration.layout)
            if name in ("library_search", "library_related") and is_stopped and not self.indexed.is_set():
                await self._index(clients.tools)
            return await clients.tools.use_by_name(name, arguments, self.origin)

    async def _index(self, tools: ToolsClient) -> None:
        """Indexes the Library, as a village that runs would have done."""
        self.indexed.set()  # first, so that a change during the run is not forgotten
        try:
            await tools.use_by_name("library_index", {})
        except BaseException:
            self.indexed.clear()
            raise


def serve_tools(env: Path | None, notes: Path | None, documents: Path | None) -> None:
    """Serves a folder of notes if one is named, else the village's tools, and with no village only the calculators."""
    if (notes and env) or (documents and not notes):
        raise Refused("Give either --env for a village, or --library with any --documents for none.")
    for option, folder in (("--library", notes), ("--documents", documents)):
        if folder and not folder.expanduser().is_dir():
            raise Unavailable(f"There is no folder {folder.expanduser().absolute()}. Make it, or correct {option}.")
    with suppress(KeyboardInterrupt):
        if notes:
            asyncio.run(_serve_library(notes.expanduser().resolve(), documents and documents.expanduser().resolve()))
        elif configuration := _find_village(env):
            asyncio.run(_serve_village(configuration))
        else:
            asyncio.run(_serve_without_village(Toolset(catalogue.build_calculator_tools())))


def _find_village(env: Path | None) -> Configuration | None:
    """Returns the village's configuration, or None if no .env was named and ./.env is missing or invalid.

    A client may start this in any project, whose .env is then no village's.
    """
    if not env and not DEFAULT_ENV.is_file():
        return None
    try:
        configuration = load_env(env or DEFAULT_ENV)
    except BadSettings:
        if env:
            raise
        warn("./.env is no valid village, so only the calculators are served. `village check` says why.")
        return None
    if not is_running(configuration.layout):
        provide_library(configuration)
    return configuration


async def _serve_village(configuration: Configuration) -> None:
    """Serves a village's tools, and watches its Library for the times when the village is stopped."""
    indexed = asyncio.Event()

    async def note_changes() -> None:
        async for _ in watch_folders(build_library_setup(configuration).folders.all):
            indexed.clear()

    async with in_background(note_changes()):
        await serve_stdio(lambda name: _VillageTools(configuration, Origin(client=make_client_label(name)), indexed))


async def _serve_without_village(toolset: Toolset) -> None:
    def open_for_client(name: str) -> LocalTools:
        label = make_client_label(name)
        return LocalTools(toolset, User(label, "client", frozenset(SCOPES), Origin(client=label)))

    await serve_stdio(open_for_client)


async def _serve_library(notes: Path, documents: Path | None) -> None:
    """Serves a Library alone. Its settings come from the environment; its index and audit log lie outside the notes."""
    settings = load_environment_settings()
    state_folder = default_root().with_name("ai-village-libraries") / short_digest(encodable(f"{notes} {documents}"))
    library = LibrarySetup(settings, settings, state_folder, notes, documents)
    brief = ToolsBrief(**dict(settings))
    library.check_installed()
    provide_library_models(library)
    store = ToolsStore(state_folder, SystemClock(), None)
    tools = Tools(library, lambda: brief, store)
    try:
        async with tools.indexing():
            await _serve_without_village(tools)
    finally:
        await tools.close()
        await store.close()
