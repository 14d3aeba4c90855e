"""Lists what the village has made, for a person to read or as JSON Lines."""

from collections.abc import Iterator
from pathlib import Path

from village.cli.filters import FilterOptions
from village.commons.schemas.agenda import KINDS, AnItem
from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.items import Item
from village.commons.schemas.notices import Goal, Letter, Proposal, Signal
from village.commons.schemas.tasks import Task
from village.commons.schemas.teams import Team
from village.console.output import format_local_time, say
from village.contracts.programs import Example
from village.embedded.clients import Clients
from village.embedded.configuration import load_founded_village, load_leniently
from village.embedded.connection import ask_village
from village.text.plain import one_line, shorten, to_json

_LINE_CHARS = 300
_MOST_EXAMPLES = 2
_MOST_RELATIVES = 1000


def list_items(env: Path, noun: str, options: FilterOptions, as_json: bool) -> None:
    """Prints the items of the kind that is called `noun`, such as "task"."""
    configuration = load_leniently(env)
    kind = next(kind for kind in KINDS if kind.noun == noun)

    async def fetch_items(clients: Clients) -> list[Item]:
        return await _apply_filters(clients, options, await clients.commons.list_all(kind))

    items = ask_village(configuration, fetch_items) if configuration.layout.founded else []
    _print_items(items, f"No {noun} matches." if options.are_set else f"There is no {noun} yet.", as_json)


def show_lineage(env: Path, artifact: str, options: FilterOptions, as_json: bool) -> None:
    """Prints an artifact, its nearest ancestors, and the nearest of what was made from it."""

    async def fetch_lineage(clients: Clients) -> list[Artifact]:
        lineage = await clients.commons.lineage(await clients.commons.artifact(artifact), _MOST_RELATIVES)
        return await _apply_filters(clients, options, lineage)

    _print_items(ask_village(load_founded_village(env), fetch_lineage), "No artifact matches.", as_json)


async def _apply_filters(clients: Clients, options: FilterOptions, items: list[AnItem]) -> list[AnItem]:
    wanted = await options.resolve(clients)
    return [item for item in items if wanted.keeps(item.at, item.author, *_list_participants(item))]


def _list_participants(item: Item) -> list[str | None]:
    """Lists those besides its author for whom `--resident` finds an item."""
    match item:
        case Task():
            return [item.assignee, item.holder, *item.workers]
        case Team():
            return list(item.seats)
        case Letter():
            return [item.to]
    return []


def _print_items(items: list[AnItem], if_none: str, as_json: bool) -> None:
    for item in items:
        if as_json:
            print(to_json(item.model_dump()))
            continue
        basis = getattr(item, "basis", None)
        state = f"{item.state} ({basis})" if basis else item.state
        state += " (hidden)" if getattr(item, "hidden", False) else ""
        say(f"{item.id}  {state}  {item.author}  {format_local_time(item.at)}")
        for name, text in _list_details(item):
            if text:
                say(f"  {name}: {shorten(one_line(text), _LINE_CHARS)}")
    if not items and not as_json:
        say(if_none)


def _describe_example(example: Example) -> str:
    return f"{to_json(example.input)} gives {to_json(example.output)}"


def _list_details(item: Item) -> Iterator[tuple[str, str | None]]:
    """Yields a label and a text for each thing worth showing of the item. The text may be empty."""

    def read_fields(names: str) -> Iterator[tuple[str, str | None]]:
        return ((name.replace("_", " "), getattr(item, name)) for name in names.split())

    match item:
        case Task(review=review):
            yield from read_fields("title criterion team assignee holder progress next_step evidence")
            yield "example", _describe_example(item.example) if item.example else None
            yield "hidden cases", str(item.hidden_cases or "")
            yield "scored", item.scoring.describe_marks() if item.scoring else None
            for best in item.best_scores:
                yield "best score", f"{best.score:g}, by {best.program} at {format_local_time(best.at)}"
            if review:
                checker = "its cases" if item.basis == "cases" else review.checker
                yield f"{review.verdict} by {checker}", review.evidence
        case Artifact():
            yield item.form, item.path
            yield from read_fields("purpose check parent task village")
            yield from (("example", _describe_example(example)) for example in item.examples[:_MOST_EXAMPLES])
            yield "relies on", ", ".join(item.relies_on)
            yield "cases passed", f"{item.cases.passed} of {item.cases.total}" if item.cases else None
            yield "score", None if item.score is None else f"{item.score:g}"
            if pair := item.difference:
                outputs = [to_json(output.text) if output else "a failure" for output in (pair.author, pair.twin)]
                yield "difference", f"{to_json(pair.input)} gives {outputs[0]}, and in a twin {outputs[1]}"
            yield from item.card or ()
            yield from item.training.list_facts() if item.training else ()
            yield "imported as", ", ".join(model_import.name for model_import in item.imports)
            yield "checked by", ", ".join(f"{who} ({verdict})" for who, verdict in item.verdicts.items())
            yield "adopted by", ", ".join(item.adopters)
        case Team():
            yield from read_fields("project goal coordination expires_at")
            for who, seat in item.seats.items():
                first_role = "" if seat.role == seat.first_role else f", at first {seat.first_role}"
                yield who, seat.role + first_role + ("" if seat.active else " (left)")
        case Proposal():
            yield from read_fields("title source resources evaluation cleanup")
        case Signal():
            yield from read_fields("title text")
        case Letter():
            yield from read_fields("village name to message artifact")
            if offer := item.manifest:
                yield "offers", f"{offer.path} ({offer.size} bytes)"
                yield "purpose", offer.purpose
                yield "check", offer.check
        case Goal():
            yield "goal", item.text
            yield "from", format_local_time(item.starts_at)
            yield "until", item.ends_at and format_local_time(item.ends_at)
