"""The gateway to other villages, in this process."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from village.cli.clients import Clients
from village.commons.federation_client import FederationClient
from village.core.configuration import Configuration
from village.core.ids import FEDERATION
from village.core.serving import serving
from village.core.sockets import listen_at
from village.core.tokens import Directory
from village.federation.app import create_app
from village.federation.keys import own_key
from village.federation.service import Federation


@asynccontextmanager
async def federating(
    configuration: Configuration, clients: Clients, port: socket.socket | None
) -> AsyncIterator[Federation]:
    layout = configuration.layout
    commons = FederationClient(clients.http("commons"), clients.keyring.token(FEDERATION))
    federation = Federation(commons, configuration.settings.federation_interval_seconds)
    app, control = create_app(federation, Directory(layout.secrets)), layout.socket("federation")
    try:
        async with (
            federation.open((port, own_key(layout.secrets)) if port else None),
            serving((app, [listen_at(control)])),
        ):
            yield federation
    finally:
        control.unlink(missing_ok=True)
