"""`village memory`, which shows memories, digests and asides, and rebuilds the indexes."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeVar

from rich.text import Text

from village.console.output import format_local_time, say
from village.downloads.memory_models import build_memory_setup, provide_memory_models
from village.embedded.clients import Clients
from village.embedded.configuration import load_founded_village
from village.embedded.connection import ask_village, connect, is_running, run_request
from village.memory.schemas import Memory
from village.runner.schemas import DigestLine, StoredAside, StoredDigest
from village.settings.configuration import load_configuration
from village.text.plain import one_line, shorten, to_json

Paged = TypeVar("Paged", StoredAside, StoredDigest)
_RELATION_TITLES = {
    "origin": "It came down through",
    "repeats": "Repeated in",
    "resting": "Resting on it",
    "answers": "Disputes and corrections",
    "about": "On the same task or artifact",
}


def rebuild_indexes(env: Path) -> None:
    """Rebuilds the search index and the projections, and prints how far each has got."""

    async def rebuild(clients: Clients) -> None:
        say("Indexing the records.")
        if not (await clients.memory.stats()).projections:
            say("Chroma and Neo4j are off. MEMORY_SEMANTIC and MEMORY_GRAPH turn them on, from the next start.")
        last_percent: dict[str, int] = {}
        async for name, done, total in clients.memory.rebuild():
            percent = done * 100 // total if total else 100
            if last_percent.get(name) != percent:
                say(f"{name}: {percent}% ({done} of {total} changes)")
            last_percent[name] = percent
        say("Rebuilt.")

    configuration = load_founded_village(env, load_configuration)
    if not is_running(configuration.layout):
        build_memory_setup(configuration).check_installed()
        provide_memory_models(configuration)
    run_request(connect(configuration, to_change=True), rebuild)


def show_stats(env: Path, as_json: bool) -> None:
    configuration = load_founded_village(env)
    stats = ask_village(configuration, lambda clients: clients.memory.stats())
    if as_json:
        print(to_json(stats.model_dump()))
        return
    say(f"{stats.records} records: {stats.shared} shared, {stats.private} private.")
    for name, projection in stats.projections.items():
        state = (
            f"{projection.state}. {projection.error or ''}"
            if is_running(configuration.layout)
            else "stopped with the village."
        )
        say(
            f"{name}: {projection.lag} changes behind, served {projection.served} times, "
            f"{projection.set_aside} set aside, {state}"
        )


def show_related(env: Path, subject: str, as_json: bool) -> None:
    related = ask_village(load_founded_village(env), lambda clients: clients.memory.related(subject))
    if as_json:
        print(to_json(related.model_dump()))
        return
    say(
        _describe_memory(related.record)
        if related.record
        else f"{related.subject} is named in {len(related.about)} memories."
    )
    for name, title in _RELATION_TITLES.items():
        if memories := getattr(related, name):
            say(Text(f"{title}:", "bold"))
            say("\n".join(f"  {_describe_memory(memory)}" for memory in memories))


def show_digests(env: Path, resident: str | None, as_json: bool) -> None:
    def show(version: StoredDigest) -> None:
        if as_json:
            print(to_json(version.model_dump()))
            return
        why = f", since {one_line(version.rejected)}" if version.rejected else ""
        say(Text(f"{format_local_time(version.at)} {version.resident}: {version.how}{why}", "bold"))
        kept = [f"    {_describe_line(line)}" for line in version.lines]
        removed = [f"  - {_describe_line(line)}" for line in version.removed]
        say("\n".join(kept + removed))

    ask_village(load_founded_village(env), lambda clients: _page_through(clients.runner.digests, resident, show))


def print_asides(env: Path, resident: str | None) -> None:
    def show(aside: StoredAside) -> None:
        print(to_json(aside.model_dump(exclude={"request_key"})))

    ask_village(load_founded_village(env), lambda clients: _page_through(clients.runner.asides, resident, show))


async def _page_through(
    fetch: Callable[[int, str | None], Awaitable[Sequence[Paged]]], resident: str | None, show: Callable[[Paged], None]
) -> None:
    after = 0
    while page := await fetch(after, resident):
        for record in page:
            show(record)
        after = page[-1].id


def _describe_memory(memory: Memory) -> str:
    source = f", citing {memory.cites} of {memory.cited_author}" if memory.cites else ""
    text = shorten(one_line(memory.content), 200)
    output = f" [the output: {one_line(memory.output)}]" if memory.output and memory.standing == "interpreted" else ""
    return f"{memory.id} by {memory.agent} ({memory.standing}{source}; {memory.state}): {text}{output}"


def _describe_line(line: DigestLine) -> str:
    return (
        f"{one_line(line.text)} ({', '.join([line.standing, *line.sources])}; turns {' '.join(map(str, line.turns))})"
    )
