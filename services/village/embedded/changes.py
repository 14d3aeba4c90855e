"""Makes a village match its `.env` and its policy."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from village.console.output import say
from village.core.files import bundled
from village.embedded.clients import Clients
from village.embedded.connection import connect
from village.runner.admin.setup import build_setup
from village.runner.schemas import SetupChange, SetupPlan
from village.runner.schemas.policy import Policy, load_policy
from village.settings.briefs import write_briefs
from village.settings.configuration import Configuration
from village.settings.own_wording import read_own_wording
from village.text.plain import one_line, shorten, to_json


def describe_change(change: SetupChange) -> str:
    """Returns a sentence that tells the operator of one change."""
    match change.change:
        case "joined":
            return f"{change.resident} joins, with the model {change.new['model']}."
        case "returned":
            return f"{change.resident} comes back, to its home and memory."
        case "retired":
            return f"{change.resident} retires. Its home and memory stay."
    if change.setting == "wording":
        return "The constitution or a prompt file changes, and every resident opens a new episode."
    is_hidden = change.old is None and change.new is None
    values = "changes" if is_hidden else f"{_format_value(change.old)} -> {_format_value(change.new)}"
    kept = " It keeps its home and memory." if change.setting in ("NAME", "MODEL") else ""
    return f"{change.resident + ' ' if change.resident else ''}{change.setting}: {values}.{kept}"


def _format_value(value: object) -> str:
    return shorten(one_line(value if isinstance(value, str) else to_json(value)), 100) or "(none)"


def make_announcer(configuration: Configuration) -> Callable[[SetupPlan], None]:
    """Returns a function that prints what has changed since the last run.

    Make it before the village is opened, since it must know whether this start founds the village. That is no change.
    """
    founded = configuration.layout.founded

    def announce(plan: SetupPlan) -> None:
        for change in plan.changes if founded else ():
            say(f"Changed since the last run: {describe_change(change)}")

    return announce


def load_own_wording(configuration: Configuration) -> dict[str, str]:
    """Reads the operator's constitution and prompt files, and raises BadSettings for any mistake in them."""
    own_files = read_own_wording(configuration.path.parent)
    if own_files:
        from village.runner.prompt.wording import Wording  # slow to import, and few villages have such files

        Wording(bundled("config"), own_files).check()
    return own_files


async def apply_configuration(
    clients: Clients,
    configuration: Configuration,
    show: Callable[[SetupPlan], None] = lambda plan: None,
    *,
    dry_run: bool = False,
    policy: Policy | None = None,
    on_new_briefs: Callable[[], object] = lambda: None,
) -> SetupPlan:
    """Makes the village match the configuration and the policy. `show` gets the plan before anything is changed."""
    setup = build_setup(configuration, policy or load_policy(configuration.path.parent))
    setup.own_wording = load_own_wording(configuration)
    plan = await clients.runner.apply(setup, dry_run=True)
    show(plan)
    if not dry_run:
        clients.keyring.publish(plan.members)  # first, so that a newcomer's token works from its first turn
        await clients.runner.apply(setup)
        if write_briefs(configuration.layout.secrets, configuration.settings, configuration.residents):
            on_new_briefs()
    return plan


@asynccontextmanager
async def connect_founded(configuration: Configuration, policy: Policy | None = None) -> AsyncIterator[Clients]:
    """Connects in order to change the village, and first founds it if it has never run."""
    founded = configuration.layout.founded
    async with connect(configuration, to_change=True) as clients:
        if not founded:
            await apply_configuration(clients, configuration, policy=policy)
        yield clients
