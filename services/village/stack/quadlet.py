"""Translates the declared stack into Quadlet units. quadlet/ holds its output for the default settings."""

import json
from collections.abc import Iterable, Iterator

from village.stack.declaration import Network, Service, Stack

HEADER = "# Generated from compose.yaml. `village install` writes this file, and replaces any edit."


def escape(text: str) -> str:
    """Escapes the specifiers and variables that systemd would expand in a command."""
    return text.replace("%", "%%").replace("$", "$$")


def quote(text: str) -> str:
    """Quotes a text so that systemd reads it as one word, exactly as it is."""
    return json.dumps(escape(text), ensure_ascii=False)


def render_unit(**sections: Iterable[tuple[str, object]]) -> str:
    """Returns the text of a unit file that has these sections, each given as its keys and values."""
    blocks = ["\n".join([f"[{name}]", *(f"{key}={value}" for key, value in keys)]) for name, keys in sections.items()]
    return "\n\n".join([HEADER, *blocks]) + "\n"


def render_units(stack: Stack) -> dict[str, str]:
    """Returns the text of the unit for each network and container, by file name."""
    files = {
        f"{network.name}.network": render_unit(Network=_translate_network(network))
        for network in stack.networks.values()
    }
    for name, service in stack.services.items():
        # What the runner talks to outside stops after it, so that a shutdown is not recorded as an outage.
        order = [("After", f"{stack.name}-relay.service {stack.name}-ollama.service")] if name == "runner" else []
        # Under Notify=healthy, Podman exits as soon as it has told systemd. On a busy host that message is then lost.
        wait = ("ExecStartPost", f"podman wait --condition=healthy {service.container_name}")
        files[f"{service.container_name}.container"] = render_unit(
            Unit=[("Description", f"AI Village: {name}"), *order, ("StartLimitIntervalSec", 0)],
            Container=_translate_service(service, stack),
            Service=[wait, ("Restart", service.restart), ("RestartSec", 2), ("TimeoutStartSec", 300)],
            Install=[("WantedBy", "default.target")],
        )
    return files


def _translate_network(network: Network) -> Iterator[tuple[str, object]]:
    yield "NetworkName", network.name
    yield from (("Label", quote(f"{key}={value}")) for key, value in network.labels.items())
    yield "Internal", json.dumps(network.internal)
    yield from (("Options", f"{key}={value}") for key, value in network.driver_opts.items())


def _translate_service(service: Service, stack: Stack) -> Iterator[tuple[str, object]]:
    health = service.healthcheck
    yield from (("ContainerName", service.container_name), ("Image", service.image), ("Pull", "never"))
    if service.runtime:
        yield "GlobalArgs", quote(f"--runtime={service.runtime}")
    if service.command:
        yield "Exec", " ".join(map(quote, service.command))
    yield from zip(("User", "Group"), service.user.split(":"), strict=False)
    yield "UserNS", service.userns_mode
    yield from (("ReadOnly", json.dumps(service.read_only)), ("RunInit", json.dumps(service.init)))
    yield from (("DropCapability", capability) for capability in service.cap_drop)
    yield from (("AddCapability", capability) for capability in service.cap_add)
    yield from map(_translate_security_option, service.security_opt)
    yield from (("AddDevice", device) for device in service.devices)
    yield from (("Label", quote(f"{key}={value}")) for key, value in service.labels.items())
    yield from (("Environment", quote(f"{key}={value}")) for key, value in service.environment.items() if value)
    for mount in service.volumes:
        yield "Volume", escape(":".join(filter(None, [mount.source, mount.target, ",".join(mount.options)])))
    if service.network_mode:
        yield "Network", service.network_mode
    yield from (("Network", f"{stack.networks[name].name}.network") for name in service.networks)
    if service.networks:
        yield "NetworkAlias", service.container_name.removeprefix(f"{stack.name}-")
    yield from (("PublishPort", port) for port in service.ports)
    if service.shm_size:
        yield "ShmSize", service.shm_size
    yield "PidsLimit", service.pids_limit
    # Podman 5.4 has no keys for these.
    yield "PodmanArgs", f"--memory={service.mem_limit} --cpus={service.cpus:g} --http-proxy=false"
    yield from (("HealthCmd", json.dumps(health.test[1:])), ("HealthInterval", health.interval))
    yield from (("HealthTimeout", health.timeout), ("HealthRetries", health.retries), ("HealthOnFailure", "kill"))


def _translate_security_option(option: str) -> tuple[str, object]:
    if option == "no-new-privileges":
        return "NoNewPrivileges", "true"
    return "PodmanArgs", quote(f"--security-opt={option}")
