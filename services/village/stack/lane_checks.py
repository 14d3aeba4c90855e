"""Checks whether the runner's container will reach each lane."""

import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx

from village.console.checks import CheckResult
from village.lanes.endpoints import parse_port
from village.runtime.client import is_loopback
from village.settings.configuration import Configuration
from village.settings.groups import Settings, key_for, proxy_variables
from village.settings.residents import ResidentSettings
from village.stack.podman import attempt, inspect

_CONNECT_SECONDS = 4
_THIS_HOST = "host.containers.internal"


def _read_proxies(settings: Settings) -> dict[str, str]:
    """Returns the URL of each proxy that is set, by the name of its variable."""
    proxies = {name: value for name, value in proxy_variables(settings).items() if name != "no_proxy"}
    return {name: url if "://" in url else f"http://{url}" for name, url in proxies.items()}


def check_proxies(settings: Settings) -> Iterator[CheckResult]:
    for name, url in _read_proxies(settings).items():
        if is_loopback(url):
            remedy = f"Let the proxy listen on the host's own address, and name it {_THIS_HOST} in {key_for(name)}."
            yield CheckResult(
                "FAIL", f"{key_for(name)} is on the host's loopback, which containers cannot reach", remedy
            )


def check_lane_reach(configuration: Configuration) -> list[CheckResult]:
    """Tries to connect to each lane.

    One on the loopback is tried from here, as the relay will. Any other is tried from a container.
    """
    settings = configuration.settings
    images = inspect("image", "localhost/ai-village-runner") or inspect("image", settings.base_image)

    def examine(resident: ResidentSettings) -> CheckResult:
        url = httpx.URL(resident.url)
        key = resident.setting("url")
        lane = f"the lane {resident.endpoint}"
        if is_loopback(resident.url):
            if _answers_here(parse_port(resident.url)):
                return CheckResult("ok", f"{lane} is within the relay's reach")
            remedy = f"Start it on 127.0.0.1, set VILLAGE_SERVE_OLLAMA=true, or correct {key}."
            return CheckResult("FAIL", f"{lane} does not answer", remedy)
        proxy = _read_proxies(settings).get(f"{url.scheme}_proxy")
        first_hop = proxy if proxy and not proxy_bypass_environment(url.host, {"no": settings.no_proxy}) else str(url)
        host = httpx.URL(first_hop).host
        port = parse_port(first_hop)
        if not images:
            return CheckResult("warn", f"{lane} was not tried from a container", "`village build` makes the images.")
        if _answers_a_container(images[0]["Id"], host, port):
            return CheckResult("ok", f"{lane} answers a container")
        remedy = (
            f"If it is on this host, write 127.0.0.1 or {_THIS_HOST} in {key}. "
            "Otherwise check its firewall, and that it has OLLAMA_HOST=0.0.0.0."
        )
        route = " through the proxy" if first_hop == proxy else ""
        return CheckResult("FAIL", f"containers cannot reach {lane}{route}", remedy)

    first_on_each_lane = {resident.endpoint: resident for resident in reversed(configuration.residents)}
    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(examine, first_on_each_lane.values()))


def _answers_here(port: int) -> bool:
    try:
        socket.create_connection(("127.0.0.1", port), _CONNECT_SECONDS).close()
    except OSError:
        return False
    return True


def _answers_a_container(image: str, host: str, port: int) -> bool:
    connect = ["timeout", _CONNECT_SECONDS, "bash", "-c", 'exec 3<>"/dev/tcp/$0/$1"', host, port]
    return not attempt("podman", "run", "--rm", "--network=bridge", "--pids-limit=0", image, *connect).returncode
