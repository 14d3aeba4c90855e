"""Starts one of three containers: `python -m village.sandbox habitat`, `nursery` or `forge`."""

import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from village.authority.client import AuthorityClient
from village.commons.models_client import ModelsClient
from village.core.errors import Unavailable
from village.runtime.container import Container, run_container
from village.runtime.server import serving
from village.runtime.sockets import listen_at
from village.sandbox import place_server
from village.sandbox.app import create_app
from village.sandbox.habitat import UnixHabitat, find_mounted_folders
from village.sandbox.remote_sandbox import RemoteSandbox
from village.sandbox.resident_sockets import ActionsClient
from village.sandbox.schemas import REQUIRED_CAPABILITY
from village.sandbox.service import Sandbox, SandboxDependencies
from village.sandbox.training.installation import find_image_recipe
from village.settings.groups import SandboxSettings
from village.settings.storage import load_saved_settings


@asynccontextmanager
async def serve_habitat(container: Container) -> AsyncIterator[None]:
    """Serves the sandbox service in the habitat's container."""
    await container.claim_state()
    tempfile.tempdir = str(container.state)  # residents can fill /tmp
    dependencies = SandboxDependencies(
        container.client(ModelsClient, "commons"),
        container.client(AuthorityClient, "authority"),
        container.client(ActionsClient, "runner"),
        {place: RemoteSandbox(container.http(place)) for place in REQUIRED_CAPABILITY},
    )
    settings = load_saved_settings(container.state, SandboxSettings)
    sandbox = Sandbox(
        settings, container.context, dependencies, UnixHabitat(find_mounted_folders(Path("/run/village")))
    )
    async with container.relaying(sandbox.jobs.outbox), sandbox.open():
        if sandbox.shell_problem:
            raise Unavailable(f"The habitat cannot take over its folders: {sandbox.shell_problem}")
        async with container.serve(create_app(sandbox)):
            yield
            await sandbox.stop()  # while callers can still be told how their commands ended
    await sandbox.jobs.close()


@asynccontextmanager
async def serve_remote_place(container: Container) -> AsyncIterator[None]:
    """Serves the nursery or the forge, which run the commands that the habitat sends them."""
    name = container.name
    directory = container.directory
    if name == "nursery":
        from village.sandbox.gpus import inventory, read_gpu_gauges  # only its image has NVML's bindings

        apps = {
            name: place_server.create_app(name, directory, inventory, find_image_recipe()),
            "gauges": place_server.create_gauges_app(directory, read_gpu_gauges),
        }
    else:
        apps = {name: place_server.create_app(name, directory, list)}
    async with serving(*((app, [listen_at(container.layout.socket(name))]) for name, app in apps.items())):
        yield


if sys.argv[1] == "habitat":
    run_container("sandbox", serve_habitat)
else:
    run_container(sys.argv[1], serve_remote_place)
