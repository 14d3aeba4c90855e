"""Checks whether the nursery will have GPUs that work. Podman gives them to it through a CDI spec."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from village.console.checks import CheckResult
from village.stack.declaration import Service
from village.stack.podman import attempt, inspect, summarise_failure

DEVICE = "nvidia.com/gpu=all"
SPEC_FOLDERS = (Path("/etc/cdi"), Path("/var/run/cdi"))
_GENERATE = "sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml"
_OR_WITHOUT = "Or set VILLAGE_NURSERY_GPUS=false, or VILLAGE_NURSERY=false."
_INVENTORY = (
    "from village.sandbox.gpus import inventory; print(*(gpu.model_dump_json() for gpu in inventory()), sep='\\n')"
)


def check_cdi_specs(folders: tuple[Path, ...] = SPEC_FOLDERS) -> Iterator[CheckResult]:
    """Yields one result, which says whether these folders hold a usable CDI spec for NVIDIA's cards."""
    trouble_by_spec = {}
    troubles = []
    for path in (path for folder in folders for path in sorted(folder.glob("*")) if path.suffix in (".yaml", ".json")):
        try:
            spec = yaml.safe_load(path.read_bytes())
            if spec["kind"] == DEVICE.partition("=")[0]:
                trouble_by_spec[path] = _find_trouble(spec)
        except (OSError, yaml.YAMLError, LookupError, TypeError, AttributeError):
            troubles.append(f"{path} cannot be read")
    if usable := next((path for path, trouble in trouble_by_spec.items() if not trouble), None):
        yield CheckResult("ok", f"the CDI spec {usable} has {DEVICE}")
        return
    troubles = (
        [f"{path} {trouble}" for path, trouble in trouble_by_spec.items()] or troubles or ["there is none for NVIDIA"]
    )
    remedy = f"Install NVIDIA's driver and container toolkit, and after every change of driver run: {_GENERATE}"
    if "cdiVersion" in troubles[0]:
        remedy = "Change cdiVersion in that file to 0.7.0."
    yield CheckResult("FAIL", f"the CDI spec is unusable: {troubles[0]}", f"{remedy} {_OR_WITHOUT}")


def _find_trouble(spec: dict[str, Any]) -> str | None:
    """Returns why Podman cannot use this spec, or None if it can."""
    if not str(spec["cdiVersion"]).startswith("0.") and " 5.4." in attempt("podman", "--version").stdout:
        return f"has cdiVersion {spec['cdiVersion']}, which Podman 5.4 cannot read"
    every_card = [device for device in spec["devices"] if device["name"] == "all"]
    if not every_card:
        return "has no device named all"
    for edits in (spec.get("containerEdits") or {}, every_card[0].get("containerEdits") or {}):
        for entry in (*edits.get("deviceNodes", ()), *edits.get("mounts", ()), *edits.get("hooks", ())):
            path = entry.get("hostPath") or entry["path"]
            if not Path(path).exists():
                return f"names {path}, which is not there"
    return None


def list_trial_flags(service: Service) -> list[str]:
    """Lists the flags for a container that has this service's runtime, rights, devices and limits.

    It gets no name, folder or network of the village's, so that it can run before the stack or beside it.
    """
    return [
        *([f"--runtime={service.runtime}"] if service.runtime else []),
        f"--user={service.user}",
        f"--userns={service.userns_mode}",
        f"--read-only={json.dumps(service.read_only)}",
        f"--init={json.dumps(service.init)}",
        f"--http-proxy={json.dumps(service.http_proxy)}",
        *(f"--cap-drop={capability}" for capability in service.cap_drop),
        *(f"--cap-add={capability}" for capability in service.cap_add),
        *(f"--security-opt={option}" for option in service.security_opt),
        *(f"--device={device}" for device in service.devices),
        *(f"--env={key}={value}" for key, value in service.environment.items()),
        *([f"--shm-size={service.shm_size}"] if service.shm_size else []),
        f"--memory={service.mem_limit}",
        f"--pids-limit={service.pids_limit}",
        f"--cpus={service.cpus:g}",
        "--network=none",
    ]


def check_cards(nursery: Service) -> Iterator[CheckResult]:
    """Tries each card from a container that is started as the nursery is declared.

    A card that fails is only a warning, since the rest of the village does not need it.
    """

    def run_in_nursery(*arguments: object) -> subprocess.CompletedProcess[str]:
        flags = list_trial_flags(nursery)
        return attempt("podman", "run", "--rm", *flags, nursery.image, "timeout", 60, "python3", *arguments)

    if nursery.runtime and attempt("podman", f"--runtime={nursery.runtime}", "info").returncode:
        remedy = f"On Debian 13: sudo apt install {nursery.runtime}. {_OR_WITHOUT}"
        yield CheckResult("FAIL", f"the nursery needs the runtime {nursery.runtime}, which Podman cannot use", remedy)
        return
    if not inspect("image", nursery.image):
        yield CheckResult("warn", "the GPUs were not tried", "`village build` makes the nursery's image.")
        return
    listing = run_in_nursery("-c", _INVENTORY)
    if listing.returncode:
        remedy = f"If the driver has changed, run: {_GENERATE} {_OR_WITHOUT}"
        yield CheckResult("FAIL", f"the nursery cannot start with its GPUs: {summarise_failure(listing)}", remedy)
        return
    gpus = [json.loads(line) for line in listing.stdout.splitlines() if line]
    if not gpus:
        remedy = f"Check that `nvidia-smi` works, and run: {_GENERATE}"
        yield CheckResult("warn", "NVIDIA's driver shows no card, so residents are not offered the nursery", remedy)
    for gpu in gpus:
        card = f"card {gpu['card']} ({gpu['name']}, driver {gpu['driver']})"
        computation = run_in_nursery("-m", "village.sandbox.gpu_check", gpu["card"])
        if computation.returncode:
            remedy = f"CUDA needs /dev/nvidia-uvm. Run `sudo nvidia-modprobe -u -c0`, and then: {_GENERATE}"
            yield CheckResult("warn", f"{card} cannot compute: {summarise_failure(computation)}", remedy)
        else:
            yield CheckResult("ok", f"{card} computes")
