"""`village library`, `village lookups` and `village mcp clients`, which call the tools as the operator."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from rich.text import Text

from village.console.output import format_local_time, say, warn
from village.console.progress import with_progress
from village.core.errors import Refused
from village.downloads.library_models import provide_library
from village.embedded.changes import connect_founded
from village.embedded.configuration import load_env, load_founded_village
from village.embedded.connection import is_running, run_request
from village.embedded.requests import build_request
from village.settings.configuration import Configuration
from village.text.plain import one_line, to_json
from village.tools.client import ToolsClient
from village.tools.schemas.library import IndexLibrary, IndexReport, LibraryHits, SearchLibrary

T = TypeVar("T")


def ask_tools(configuration: Configuration, request: Callable[[ToolsClient], Awaitable[T]]) -> T:
    """Runs a request to the tools. The village is founded first if it has never run."""
    return run_request(connect_founded(configuration), lambda clients: request(clients.tools))


def _prepare_library(env: Path) -> Configuration:
    """Loads the .env and, unless the village is running and so has done it, provides the Library's models."""
    configuration = load_env(env)
    if not is_running(configuration.layout):
        provide_library(configuration)
    return configuration


def index_library(env: Path, as_json: bool) -> None:
    def index(tools: ToolsClient) -> Awaitable[IndexReport]:
        return with_progress(tools.use(IndexLibrary(), IndexReport), lambda: tools.progress("library"))

    report = ask_tools(_prepare_library(env), index)
    if as_json:
        print(report.model_dump_json())
        return
    for problem in (*(f"{file.path}: {file.problem}" for file in report.skipped), *report.notices):
        warn(one_line(problem))
    counts = report.model_dump(exclude={"skipped", "notices"})
    say(f"Files: {', '.join(f'{count:,} {name}' for name, count in counts.items() if count) or 'none'}.")


def search_library(env: Path, words: str, where: list[str], limit: int, as_json: bool) -> None:
    if not all("=" in condition for condition in where):
        raise Refused("Write --where as NAME=VALUE, such as tags=garden.")
    properties = dict(condition.split("=", 1) for condition in where)
    request = build_request(SearchLibrary, query=words, properties=properties, limit=limit)
    hits = ask_tools(_prepare_library(env), lambda tools: tools.use(request, LibraryHits))
    if as_json:
        print(to_json(hits.model_dump()))
        return
    for notice in hits.notices:
        warn(notice)
    for hit in hits.items:
        say(Text.assemble((one_line(hit.link), "bold"), f"\n  {hit.snippet}".rstrip()))
    if not hits.items:
        say("Nothing was found. If you have added files, run `village library index` first.")


def print_lookups(env: Path) -> None:
    async def print_all(tools: ToolsClient) -> None:
        after = 0
        while page := await tools.lookups(after):
            print("\n".join(to_json(lookup.model_dump()) for lookup in page))
            after = page[-1].id

    ask_tools(load_founded_village(env), print_all)


def revoke_client(env: Path, client_id: str, as_json: bool) -> None:
    client = ask_tools(load_founded_village(env), lambda tools: tools.revoke(client_id))
    say(client.model_dump_json() if as_json else f"{client.id} ({client.name}) is revoked. It needs a new login.")


def list_clients(env: Path, as_json: bool) -> None:
    clients = ask_tools(load_founded_village(env), lambda tools: tools.clients())
    for client in clients:
        if as_json:
            print(to_json(client.model_dump()))
            continue
        used = f", last token {format_local_time(client.last_token_at)}" if client.last_token_at else ""
        say(f"{client.id}  {client.name}  {client.state}, registered {format_local_time(client.registered_at)}{used}")
        say(f"  {one_line(', '.join(client.redirect_uris))}  {' '.join(client.scopes)}".rstrip())
    if not clients and not as_json:
        say("No client has registered.")
