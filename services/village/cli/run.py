"""`village run`: the embedded village, from its first check to a clean stop."""

import asyncio
import logging
import signal
import socket
from contextlib import AsyncExitStack, ExitStack
from dataclasses import replace
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from village.backup.background import backing_up_on_schedule
from village.cli.feed import TerminalFeed
from village.cli.logs import SERVICES_LOG
from village.cli.scenarios import check_scenario, describe_ending
from village.console.output import DownloadProgress, format_size, say, warn
from village.core.errors import Conflict, Refused
from village.core.files import make_private_folder
from village.core.layout import Layout
from village.core.tasks import in_background
from village.downloads.library_models import provide_library
from village.downloads.memory_models import build_memory_setup, provide_memory_models
from village.downloads.models import provide_models
from village.downloads.ollama_servers import serving_ollama
from village.downloads.programs import provide_bubblewrap
from village.embedded.changes import apply_configuration, make_announcer
from village.embedded.configuration import load_and_warn
from village.embedded.connection import is_running, take_run_lock, wait_for_village_or_lock
from village.embedded.heap import keep_trimming_heap, use_one_arena
from village.embedded.observers import run_observers
from village.embedded.ports import Port, list_ports
from village.embedded.village import EmbeddedVillage, open_embedded
from village.runtime.locks import StateLock
from village.sandbox.browser.installation import HOW_TO_INSTALL_BROWSER, find_host_browser
from village.settings.configuration import Configuration
from village.settings.residents import ResidentSettings
from village.stack.folders import take_back_files

_LOG_BYTES = 5 * 2**20
_FEED_SECONDS = 0.1


def run_village(env: Path, turns: int | None, flags: dict[str, Any], *, observed: bool) -> None:
    """Runs the village until Ctrl-C, or for so many turns. `flags` are settings that override the .env's."""
    use_one_arena()
    configuration = load_and_warn(env)
    if options := flags.get("scenario_options"):
        flags = flags | {"scenario_options": f"{configuration.settings.scenario_options},{options}"}
    configuration = _override_settings(configuration, flags)
    scenario = check_scenario(configuration)
    if scenario and configuration.settings.scenario_needs_viewer and not observed:
        raise Refused(
            "VILLAGE_SCENARIO_NEEDS_VIEWER is set, so the scenario waits for someone to open its pages. "
            "Leave out --no-observers, which turns those pages off."
        )
    if "scenario_options" in flags and not scenario:
        raise Refused("--option is for a scenario. Name one with --scenario.")
    if configuration.settings.federation != "off" and (scenario or configuration.settings.scheduler == "rounds"):
        warn("Federation stays off, because other villages run in real time and a run in rounds does not.")
        configuration = _override_settings(configuration, {"federation": "off"})
    layout = configuration.layout
    already_running = (
        f"A village is already running at {layout.root}. `village status` shows it. "
        "For a second village, set another VILLAGE_ROOT, MEMORY_PORT and VILLAGE_WEBUI_PORT."
    )
    with take_run_lock(layout, already_running), ExitStack() as stack:
        running_in_stack = Conflict(
            f"The village at {layout.root} is running in the stack. Stop it first: village down"
        )
        if is_running(layout):
            raise running_in_stack
        sockets = {
            name: stack.enter_context(port.listen())
            for name, port in list_ports(configuration.settings).items()
            if observed or name != "observatory"
        }
        _start_logging(layout)
        bubblewrap = None if scenario else provide_bubblewrap()
        stack.enter_context(serving_ollama(configuration))
        configuration = provide_models(configuration)
        build_memory_setup(configuration).check_installed()
        provide_memory_models(configuration)
        provide_library(configuration)
        state_lock = StateLock(layout)
        if asyncio.run(wait_for_village_or_lock(layout, state_lock)):
            raise running_in_stack
        stack.callback(state_lock.release)
        take_back_files(layout)
        ending = asyncio.run(_serve_and_take_turns(configuration, turns, sockets, bubblewrap))
    say(ending or "Stopped. `village run` carries on from here.")


def _override_settings(configuration: Configuration, values: dict[str, Any]) -> Configuration:
    return replace(configuration, settings=configuration.settings.model_copy(update=values))


async def _serve_and_take_turns(
    configuration: Configuration, turns: int | None, sockets: dict[str, socket.socket], bubblewrap: Path | None
) -> str:
    """Starts the services and takes turns. Returns a sentence on how the scenario has ended, if it has."""
    stop = _stop_on_signals()
    downloads = DownloadProgress()
    announce = make_announcer(configuration)
    announced_pulls = set[str]()

    def watch_pull(resident: ResidentSettings, done: int, total: int) -> None:
        name = f"{resident.model} for {resident.id}"
        if name not in announced_pulls:
            announced_pulls.add(name)
            say(f"Pulling {name}: {format_size(total)}.")
        downloads.show(name, done, total)

    async with open_embedded(configuration, bubblewrap=bubblewrap, watch_pull=watch_pull) as village:
        clients = village.clients
        await village.check_positions()
        await apply_configuration(clients, configuration, announce)
        await village.settle()
        feed = TerminalFeed((await clients.commons.head()).seq)

        async def keep_printing() -> None:
            while True:
                await feed.print_new(clients, wait=30)
                await asyncio.sleep(_FEED_SECONDS)

        try:
            async with village.live(sockets.get("memory")), in_background(keep_printing()), AsyncExitStack() as stack:
                if pages_socket := sockets.get("observatory"):
                    village.runner.viewers = await stack.enter_async_context(
                        run_observers(configuration.layout, clients, pages_socket)
                    )
                if mcp_socket := sockets.get("tools"):
                    from village.tools.mcp.web import serving_mcp  # slow to import, and off by default

                    directory = village.runner.context.directory
                    await stack.enter_async_context(
                        serving_mcp(village.tools.service, directory, configuration.settings, mcp_socket)
                    )
                if configuration.settings.federation != "off":
                    from village.embedded.federation import run_federation

                    await stack.enter_async_context(run_federation(configuration, clients, sockets.get("federation")))
                _print_started(village, [list_ports(configuration.settings)[name] for name in sockets])
                if pages_socket and turns is None and (ending := describe_ending(village.runner.ticks.last())):
                    say(f"{ending}\nThe pages stay up until Ctrl-C.")
                    await stop.wait()
                await stack.enter_async_context(in_background(keep_trimming_heap()))
                await stack.enter_async_context(backing_up_on_schedule(configuration, stop))
                await village.take_turns(turns, stop)
        finally:
            downloads.close()
        while await feed.print_new(clients):
            pass
        return describe_ending(village.runner.ticks.last())


def _print_started(village: EmbeddedVillage, ports: list[Port]) -> None:
    """Prints where the village runs and listens, and warns of what its residents lack."""
    residents = village.runner.roster.living
    settings = village.runner.config.settings
    subject = (
        f"The scenario {settings.scenario}, with a cast of {len(residents)},"
        if settings.scenario
        else f"A village of {len(residents)}"
    )
    say(f"{subject} is running at {village.configuration.layout.root}. Ctrl-C stops it.")
    for port in ports:
        say(f"The {port.title} is at {port.url}.")
    if settings.scenario and settings.scenario_needs_viewer:
        say("The scenario runs only while a live page of the Observatory is open.")
    if not settings.scenario and (problem := village.sandbox.shell_problem):
        warn(f"Residents have no shell: {problem}. `village doctor` names the remedy.")
    if village.configuration.settings.browser and not find_host_browser():
        warn(f"Residents have no browser. {HOW_TO_INSTALL_BROWSER}")
    if paused := [resident.id for resident in residents if resident.paused]:
        warn(f"Paused until `village resume`: {'everyone' if len(paused) == len(residents) else ', '.join(paused)}.")


def _stop_on_signals() -> asyncio.Event:
    """Returns an event that is set on Ctrl-C, on SIGTERM and, except under nohup, when the terminal goes away."""
    stop = asyncio.Event()
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


class _TerminalHandler(logging.Handler):
    """Prints each log record as a warning of one line. The traceback is only in the log file."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage() + (" (see `village logs --services`)" if record.exc_info else ""))


def _start_logging(layout: Layout) -> None:
    file_handler = RotatingFileHandler(make_private_folder(layout.logs) / SERVICES_LOG, "a", _LOG_BYTES, 2, "utf-8")
    logging.raiseExceptions = False  # on a full disk, the terminal still gets its line
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(name)s: %(message)s", handlers=[file_handler], level=logging.WARNING
    )
    logging.getLogger("village").addHandler(_TerminalHandler())
