"""Writes the .env of a starter village."""

import itertools
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import jinja2
import psutil

from village.console.output import say
from village.core.errors import Conflict, Refused
from village.core.files import bundled, default_root, write_private
from village.core.layout import Layout
from village.downloads.models import choose_starter_model
from village.downloads.ollama_servers import find_running_ollama
from village.lanes.endpoints import infer_api_type, parse_port
from village.settings.configuration import load_configuration
from village.settings.groups import key_for
from village.settings.types import OLLAMA_PORT, check_model_name, normalise_lane_url
from village.stack.folders import prepare_root
from village.stack.preflight import inspect_podman_host, list_unenforceable_limits

RESIDENTS = 3
GATEWAY_PORT = 8090
WEBUI_PORT = 8080


def write_starter(env: Path, model: str | None, url: str | None = None, *, then_run: bool = False) -> None:
    """Writes a .env that suits this machine, for the model server at `url` or else for Ollama.

    With `then_run`, it does not tell the operator to run the village.
    """
    if env.exists():
        raise Conflict(f"{env} exists, and was left as it is. Edit it, or name a new file with --env.")
    server = _check_option("--url", normalise_lane_url, url) if url else find_running_ollama()
    api_type = infer_api_type(server or "")
    if api_type == "openai" and not model:
        raise Refused("Add --model, with the name that this server has for its model.")
    urls = (
        [server] * RESIDENTS if server else [f"http://127.0.0.1:{port}" for port in _find_free_ports(OLLAMA_PORT + 1)]
    )
    chosen_model = _check_option("--model", check_model_name, model or choose_starter_model(copies=len(set(urls))))
    podman = inspect_podman_host()
    template = (bundled("config") / "starter.env").read_text(encoding="utf-8")
    text = jinja2.Template(
        template, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    ).render(
        root=str(_choose_root()).replace("\\", "\\\\").replace("'", "\\'"),
        memory_port=os.environ.get("MEMORY_PORT") or _find_free_ports(GATEWAY_PORT)[0],
        webui_port=os.environ.get("VILLAGE_WEBUI_PORT") or _find_free_ports(WEBUI_PORT)[0],
        relay_ports="-".join(dict.fromkeys(str(parse_port(lane)) for lane in (urls[0], urls[-1]))),
        without_limits=map(key_for, list_unenforceable_limits(podman) if podman else ()),
        serve=not server,
        api_type=api_type,
        fallback=model is None,
        model=chosen_model,
        urls=urls,
        # Servers that each take every core slow one another to a third.
        threads=max((psutil.cpu_count(logical=False) or 1) // RESIDENTS, 1),
    )
    env.parent.mkdir(parents=True, exist_ok=True)
    write_private(env, text, replace=False)
    if podman:  # so that a plain `podman compose up` can follow
        prepare_root(load_configuration(env).layout)
    kind = "Ollama" if api_type == "ollama" else "server"
    lanes = f"the {kind} at {server}" if server else "an Ollama each, which `village run` starts"
    say(f"Wrote {env}: three residents with {chosen_model}, on {lanes}.")
    if not then_run:
        say("`village run` starts them in this terminal, and `village up` starts them in containers.")


def _check_option(option: str, check: Callable[[str], str], typed: str) -> str:
    try:
        return check(typed)
    except ValueError as error:
        raise Refused(f"{option}: {error}.") from None


def _find_free_ports(first: int) -> list[int]:
    """Returns a free port for each resident, from `first` upwards."""

    def scan() -> Iterator[int]:
        for port in range(first, 65536):
            with suppress(OSError):
                socket.create_server(("127.0.0.1", port)).close()
                yield port

    return list(itertools.islice(scan(), RESIDENTS))


def _choose_root() -> Path:
    """Returns VILLAGE_ROOT if it is set, else a root with no village: a new .env must not take one over."""
    if given := os.environ.get("VILLAGE_ROOT"):
        return Path(given)
    usual = default_root()
    others = (usual.with_name(f"{usual.name}-{number}") for number in itertools.count(2))
    return next(root for root in itertools.chain([usual], others) if not Layout(root).founded)
