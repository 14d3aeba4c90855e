"""Carries out a study's runs on a Ray cluster. A node that has a lane of its own declares it as a resource."""

import logging
import os
import socket
from urllib.parse import urlsplit

from village.console.output import say
from village.core.errors import Unavailable
from village.lab.study.jobs import StudyJob
from village.lab.study.pools import RunFuture
from village.lab.study.replicate import run_job
from village.lanes.endpoints import parse_port
from village.text.plain import format_count

_CONNECT_SECONDS = 10


def _name_resource(endpoint: str) -> str:
    """Returns the name of the Ray resource that stands for a lane."""
    return f"lane:{urlsplit(endpoint).hostname}:{parse_port(endpoint)}"


def _check_reachable(address: str) -> None:
    """Checks that something listens at the address, since Ray itself would go on trying for many minutes."""
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        socket.create_connection((url.hostname, url.port or 6379), _CONNECT_SECONDS).close()
    except (OSError, ValueError):
        raise Unavailable(f"No Ray cluster answers at {address}. Give what `ray start --head` printed.") from None


class RayPool:
    """A pool whose workers are the CPUs of a Ray cluster."""

    def __init__(self, address: str) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        import ray

        if address != "auto":
            _check_reachable(address)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise Unavailable(f"Ray at {address} cannot be used: {error}") from None
        self._ray = ray
        self._task = ray.remote(run_job)
        self._lanes = {name: size for name, size in ray.cluster_resources().items() if name.startswith("lane:")}
        nodes = format_count(len(self._list_nodes()), "node")
        say(f"Ray has {nodes}, with room for {format_count(self.count_workers(), 'run')} at once.")

    def count_workers(self) -> int:
        return int(sum(node.get("CPU", 0) for node in self._list_nodes()))

    def count_slots(self, endpoint: str) -> int | None:
        name = _name_resource(endpoint)
        return int(self._lanes[name]) if name in self._lanes else None

    def check(self, needs: list[set[str]]) -> None:
        nodes = self._list_nodes()
        for names in (["CPU", *self._list_declared(endpoints)] for endpoints in needs):
            if not any(all(node.get(name, 0) >= 1 for name in names) for node in nodes):
                raise Unavailable(f"No node of the cluster has {' and '.join(names)}. Start one, and run this again.")

    def submit(self, job: StudyJob, endpoints: set[str]) -> RunFuture:
        options = {"num_cpus": 1, "resources": dict.fromkeys(self._list_declared(endpoints), 1), "max_retries": 0}
        future: RunFuture = self._task.options(name=job.name, **options).remote(job).future()
        return future

    def close(self) -> None:
        self._ray.shutdown()

    def _list_declared(self, endpoints: set[str]) -> list[str]:
        """Returns the resources of those endpoints that some node has declared."""
        return sorted(self._lanes.keys() & map(_name_resource, endpoints))

    def _list_nodes(self) -> list[dict[str, float]]:
        """Returns the resources of each living node."""
        return [node["Resources"] for node in self._ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
