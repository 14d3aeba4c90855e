"""The ports that a village opens."""

import socket
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address

from village.core.serving import listen
from village.core.settings import Settings


@dataclass(frozen=True)
class Port:
    title: str
    setting: str
    address: IPv4Address | IPv6Address
    number: int

    @property
    def url(self) -> str:
        return f"http://{f'[{self.address}]' if self.address.version == 6 else self.address}:{self.number}"

    def listen(self) -> socket.socket:
        return listen(str(self.address), self.number, self.setting)


def ports_of(settings: Settings) -> dict[str, Port]:
    """By service."""
    gateway = Port("memory gateway", "MEMORY_PORT", settings.memory_bind, settings.memory_port)
    pages = Port("Observatory", "VILLAGE_WEBUI_PORT", settings.webui_bind, settings.webui_port)
    return {"memory": gateway, "observatory": pages} if settings.memory_gateway_enabled else {"observatory": pages}
