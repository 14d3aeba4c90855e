"""Reads the Apprise URLs of the alert channels. Each holds a secret, so a message names it only by its place."""

import logging
import re

MOST_CHANNELS = 5
"""Each is sent to by a process of its own, and all of them together must fit in telemetry's memory."""
_SEPARATOR = re.compile(r",?\s+|,(?=\w+://)")
_ADDRESS = re.compile(r"[a-z][a-z0-9]{0,19}://(?:[^/?]*@)?(?P<host>[^/?:]*)(?::(?P<port>[0-9]{1,5})(?![^/?]))?", re.I)
_THIS_HOST = ("localhost", "127.0.0.1")


def split_channels(typed: str) -> list[str]:
    """Returns the URLs of the setting, each once."""
    return list(dict.fromkeys(filter(None, _SEPARATOR.split(typed))))


def describe_channel(number: int, url: str) -> str:
    """Returns a name for a channel that gives nothing away, such as `URL 2 (ntfy)`."""
    return f"URL {number} ({url.partition(':')[0]})"


def find_local_port(url: str) -> int | None:
    """Returns the port of a channel on this host's loopback, 0 if it names none, or None for a channel elsewhere."""
    address = _ADDRESS.match(url)
    mail_server = re.search(r"[?&]smtp=([^&]*)", url)
    if not address or (mail_server[1] if mail_server else address["host"]).lower() not in _THIS_HOST:
        return None
    return int(address["port"] or 0)


def check_channels(typed: str) -> str:
    """Checks what can be checked without Apprise, which is too slow to import whenever the settings are read."""
    urls = split_channels(typed)
    if len(urls) > MOST_CHANNELS:
        raise ValueError(f"give at most {MOST_CHANNELS} URLs")
    for number, url in enumerate(urls, 1):
        if not _ADDRESS.match(url):
            raise ValueError(
                f"entry {number} is no URL; write one such as ntfys://ntfy.example.org/topic, with no space in it"
            )
        port = find_local_port(url)
        if port is not None and not 0 < port < 2**16:
            raise ValueError(f"{describe_channel(number, url)} is on this host, so write its port after the host")
    return " ".join(urls)


def list_channel_problems(typed: str) -> list[str]:
    """Returns a sentence for each URL that Apprise cannot use. Nothing is sent."""
    if not typed:
        return []
    import apprise

    logging.getLogger("apprise").disabled = True  # it would print parts of a URL
    return [
        f"VILLAGE_ALERT_URLS: Apprise cannot use {describe_channel(number, url)}. "
        "Compare it with that service's page at https://appriseit.com/services/."
        for number, url in enumerate(split_channels(typed), 1)
        if apprise.Apprise.instantiate(url) is None
    ]
