"""Models the stack as compose resolves it.

A key that is not here is refused, so that Quadlet and the audit cannot miss it.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class BindOptions(_Strict):
    """The further options of a bind mount."""

    propagation: Literal["nosuid"] | None = None
    create_host_path: bool = True


class Mount(_Strict):
    """A folder or file of the host that a container has mounted."""

    type: Literal["bind"]
    source: str
    target: str
    read_only: bool = False
    bind: BindOptions = BindOptions()

    @property
    def options(self) -> list[str]:
        return [*(["ro"] if self.read_only else []), *([self.bind.propagation] if self.bind.propagation else [])]


class HealthCheck(_Strict):
    """The command that tells whether a container is healthy, and how often it is run."""

    test: list[str]
    interval: str
    timeout: str
    retries: int


class Service(_Strict):
    """One container, as the compose files declare it."""

    container_name: str
    image: str
    build: dict[str, Any] = {}
    command: list[str] = []
    healthcheck: HealthCheck
    user: str
    userns_mode: str
    read_only: bool = False
    cap_drop: list[str] = []
    cap_add: list[str] = []
    security_opt: list[str] = []
    devices: list[str] = []
    runtime: str | None = None
    init: bool = False
    http_proxy: Literal[False]
    restart: Literal["always"]
    labels: dict[str, str] = {}
    environment: dict[str, str] = {}
    volumes: list[Mount] = []
    network_mode: str | None = None
    networks: list[str] = []
    ports: list[str] = []
    shm_size: str | None = None
    mem_limit: str = "0m"
    pids_limit: int = 0
    cpus: float = 0

    @property
    def memory_mib(self) -> int:
        return int(self.mem_limit.removesuffix("m"))


class Network(_Strict):
    """One network, as the compose files declare it."""

    name: str
    internal: bool = False
    driver_opts: dict[str, str] = {}
    labels: dict[str, str] = {}


class Stack(BaseModel):
    """All the containers and networks of one village."""

    name: str
    services: dict[str, Service]
    networks: dict[str, Network]
