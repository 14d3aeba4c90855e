"""Gathers what the audit compares, in the same form for a declared service and for a running container."""

import os
import re
from dataclasses import dataclass
from itertools import pairwise

from village.stack.declaration import Service, Stack
from village.stack.podman import Inspection, inspect

MIB = 2**20
_DEFAULT_RUNTIME = "the host's default"


@dataclass(frozen=True)
class Facts:
    """What the audit knows of one container: its rights, its limits and what it can reach."""

    runtime: str
    user: str
    privileged: bool
    read_only: bool
    capabilities: list[str]
    security: list[str]
    host_namespaces: list[str]
    devices: list[str]
    mounts: list[str]
    networks: list[str]
    ports: list[str]
    image_digest: str
    limits: list[str]


def _describe_mount(source: str, target: str, options: list[str]) -> str:
    return " ".join([f"{os.path.realpath(source)} -> {target}", *sorted(options)])


def _describe_network(name: str, internal: bool, options: dict[str, str]) -> str:
    return f"{name} ({'internal' if internal else 'isolated' if options.get('isolate') == 'strict' else 'open'})"


def _expand_port_ranges(text: str) -> str:
    """Spells out a range of relayed ports, which is how compose is given them by hand."""
    return re.sub(r"(\d+)-(\d+)", lambda ends: ",-T,".join(map(str, range(int(ends[1]), int(ends[2]) + 1))), text)


def _describe_limits(memory_mib: int, pids: int, cpus: float) -> list[str]:
    bounds = {"memory_mib": memory_mib, "pids": pids, "cpus": cpus}
    return [f"{name}={bound:.10g}" for name, bound in bounds.items() if bound > 0]


def collect_declared_facts(service: Service, stack: Stack) -> Facts:
    networks = [stack.networks[name] for name in service.networks]
    images = inspect("image", service.image)
    return Facts(
        runtime=service.runtime or _DEFAULT_RUNTIME,
        user=f"{service.user} ({service.userns_mode})",
        privileged=False,
        read_only=service.read_only,
        capabilities=sorted(service.cap_add),
        security=sorted(service.security_opt),
        host_namespaces=[],
        devices=sorted(service.devices),
        mounts=sorted(_describe_mount(mount.source, mount.target, mount.options) for mount in service.volumes),
        networks=sorted(_describe_network(network.name, network.internal, network.driver_opts) for network in networks)
        or [_expand_port_ranges(service.network_mode or "")],
        ports=sorted(port.replace("[", "").replace("]", "") for port in service.ports),
        image_digest=f"sha256:{images[0]['Id']}" if images else f"{service.image}, which is not built",
        limits=_describe_limits(service.memory_mib, service.pids_limit, service.cpus),
    )


def _read_flags(container: Inspection, *names: str) -> list[str]:
    """Returns the values of these flags in the command that made the container.

    Podman reports neither a CDI device's name, nor unmasking, nor pasta's options anywhere else.
    """
    words = [part for word in container["Config"]["CreateCommand"] for part in _split_flag(word)]
    return [value for flag, value in pairwise(words) if flag in names]


def _split_flag(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]


def collect_actual_facts(container: Inspection, declared: Service) -> Facts:
    config = container["Config"]
    host = container["HostConfig"]
    joined = inspect("network", *container["NetworkSettings"]["Networks"]) if host["NetworkMode"] == "bridge" else []
    modes = [
        _expand_port_ranges(mode)
        for mode in _read_flags(container, "--network", "--net")
        if mode.startswith(host["NetworkMode"])
    ]
    security = {*(host["SecurityOpt"] or ()), *_read_flags(container, "--security-opt")}
    # A mount also inherits nosuid from the host's disk, which is no fault.
    declared_options = {mount.target: set(mount.options) for mount in declared.volumes}
    mounts = []
    for mount in container["Mounts"]:
        options = declared_options.get(mount["Destination"], set()) & set(mount["Options"])
        mounts.append(
            _describe_mount(mount["Source"], mount["Destination"], [*options] if mount["RW"] else ["ro", *options])
        )
    ports = [
        f"{binding['HostIp'] or '0.0.0.0'}:{binding['HostPort']}:{port.removesuffix('/tcp')}"
        for port, bindings in (host["PortBindings"] or {}).items()
        for binding in bindings
    ]
    is_runtime_chosen = declared.runtime or _read_flags(container, "--runtime")
    return Facts(
        runtime=container["OCIRuntime"] if is_runtime_chosen else _DEFAULT_RUNTIME,
        user=f"{config['User'] or 'root'} ({config['Annotations'].get('io.podman.annotations.userns', 'host')})",
        privileged=host["Privileged"],
        read_only=host["ReadonlyRootfs"],
        capabilities=sorted(name.removeprefix("CAP_") for name in container["BoundingCaps"] or ()),
        security=sorted(security),
        host_namespaces=[kind for kind in ("Pid", "Ipc", "UTS") if host[f"{kind}Mode"] not in ("private", "shareable")],
        devices=sorted(
            _read_flags(container, "--device", "--gpus") or [device["PathInContainer"] for device in host["Devices"]]
        ),
        mounts=sorted([*mounts, *(f"tmpfs -> {target}" for target in host["Tmpfs"] or ())]),
        networks=sorted(
            _describe_network(network["name"], network["internal"], network.get("options") or {}) for network in joined
        )
        or modes
        or [host["NetworkMode"]],
        ports=sorted(ports),
        image_digest=f"sha256:{container['Image']}",
        limits=_describe_limits(host["Memory"] // MIB, host["PidsLimit"], host["NanoCpus"] / 1e9),
    )
