"""`village logs`, which shows the latest turns or the services' own warnings."""

from pathlib import Path

from village.cli.feed import TerminalFeed, render_turn
from village.console.output import say
from village.embedded import readers
from village.embedded.clients import Clients
from village.embedded.configuration import load_leniently
from village.embedded.connection import ask_village
from village.stack.ownership import holds_another_village
from village.stack.podman import inspect_containers, read_log_tail
from village.text.plain import printable

SERVICES_LOG = "services.log"


def show_turns(env: Path, resident: str | None, count: int, follow: bool) -> None:
    """Prints the latest turns and, with `follow`, whatever happens from then on."""
    configuration = load_leniently(env)

    async def show_latest(clients: Clients) -> TerminalFeed:
        resident_id = resident and (await clients.runner.status(resident)).residents[0].id
        feed = TerminalFeed((await clients.commons.head()).seq, resident_id)
        turns = await clients.runner.turns(resident=resident, limit=count, newest=True)
        for turn in turns:
            say(render_turn(turn))
        if count and not turns:
            say("No turns yet.")
        return feed

    if configuration.layout.founded:
        feed = ask_village(configuration, show_latest)
    else:
        say("No turns yet. `village run` starts the village.")
        feed = TerminalFeed(0)
    if follow:
        readers.follow(configuration, feed.print_new)


def show_services(env: Path, count: int) -> None:
    """Prints the last lines of each container's log or, if the village has no containers, of `village run`'s."""
    configuration = load_leniently(env)
    stack_name = configuration.settings.stack_name
    containers = inspect_containers(stack_name)
    if containers and not holds_another_village(configuration):
        text = "\n".join(
            f"{container}: {line}"
            for container in sorted(containers)
            for line in read_log_tail(stack_name, container, count).splitlines()
        )
    else:
        path = configuration.layout.logs / SERVICES_LOG
        lines = path.read_text(encoding="utf-8", errors="replace").splitlines() if path.exists() else []
        text = printable("\n".join(lines[max(len(lines) - count, 0) :]))
    say(text or "The services have logged nothing.")
