"""The kinds of value that a setting can have. Each check says how to write one."""

import ipaddress
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    HttpUrl,
)

from village.settings.logins import split_login

OLLAMA_PORT = 11434
_TWO_LOGINS = "a login and a token"
_DURATION = re.compile(r"-?(\d+|(\d+(\.\d+)?(ms|s|m|h))+)", re.ASCII)


def _check_licence(typed: str) -> str:
    if not re.fullmatch("[A-Za-z0-9.+-]{0,60}", typed.strip()):
        raise ValueError("write the licence's id, such as cc-by-4.0 or mit")
    return typed.strip().lower()


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _check_duration(value: str) -> str:
    if not _DURATION.fullmatch(value):
        raise ValueError("write a duration such as 10m or 24h, a number of seconds, or -1 for ever")
    return value


def check_model_name(model: str) -> str:
    if not re.fullmatch(r"[\w.:/@+~=-]{1,300}", model, re.ASCII):
        raise ValueError("write the model's name as its lane lists it, such as llama3.2:3b")
    return model


def parse_disks(typed: str) -> dict[str, Path]:
    disks = {}
    for entry in filter(None, map(str.strip, typed.split(","))):
        name, _, path = map(str.strip, entry.partition("="))
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,23}", name) or not path.startswith("/") or name in disks:
            raise ValueError("write each as name=/full/path, with its own lower-case name and commas between them")
        disks[name] = Path(path)
    return disks


def parse_networks(typed: str) -> list[str]:
    try:
        return [str(ipaddress.ip_network(entry, strict=False)) for entry in typed.replace(",", " ").split()]
    except ValueError:
        raise ValueError("write addresses or networks, such as 127.0.0.1, 192.0.2.0/24") from None


def _check_token(token: str) -> str:
    if token == _TWO_LOGINS:
        raise ValueError(
            "the URL has a login too, and a request cannot carry both a login and a token; remove one of them"
        )
    if not re.fullmatch(r"[!-~]*|Basic [A-Za-z0-9+/]+=*", token):
        raise ValueError("a token is ASCII with no spaces; leave out the word Bearer")
    return token


def normalise_lane_url(typed: str) -> str:
    try:
        url = HttpUrl(_complete_bare_host(typed))
    except ValueError:
        raise ValueError("write an address such as http://127.0.0.1:11434") from None
    if url.username or url.password or url.query or url.fragment:
        raise ValueError("write only the scheme, host, port and path; a credential goes in API_TOKEN")
    return re.sub(r"(/chat/completions|/api/chat)?/*$", "", str(url))


def _complete_bare_host(typed: str) -> str:
    """Adds a missing scheme. As in Ollama's own client, an address with neither scheme nor port gets Ollama's port."""
    if "://" in typed:
        return typed
    host, slash, path = typed.partition("/")
    port = "" if re.search(r":[0-9]+$", host) else f":{OLLAMA_PORT}"
    return f"http://{host}{port}{slash}{path}"


def move_login(values: Any, url_key: str, token_key: str) -> Any:
    """Returns a model's input with any login in its address moved to its token, where it is kept secret."""
    if not isinstance(values, dict) or not isinstance(values.get(url_key), str):
        return values
    url, login = split_login(values[url_key])
    if login and values.get(token_key) not in (None, "", login):
        return values | {url_key: url, token_key: _TWO_LOGINS}
    return values | {url_key: url, token_key: login} if login else values


def check_public_origin(typed: str) -> str:
    """Checks that an address is an HTTPS origin with no path, and returns it in its plainest form."""
    typed = typed.lower().rstrip("/").removesuffix("/mcp")
    url = urlsplit(typed)
    if typed and (url.scheme != "https" or not url.hostname or typed != f"https://{url.netloc}" or url.username):
        raise ValueError("write the proxy's HTTPS address with no path, such as https://tools.example.org")
    return typed.removesuffix(":443")


def check_packages(typed: str) -> str:
    """Returns the names of Debian packages, sorted and with one space between them."""
    names = sorted(set(typed.lower().replace(",", " ").split()))
    for name in names:
        # apt would take a last hyphen or a pattern as an order of its own.
        if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", name):
            raise ValueError(f"{name[:40]!r} is not a valid name for a Debian package")
    return " ".join(names)


def check_webhook(typed: str) -> str:
    try:
        return typed and str(HttpUrl(typed))
    except ValueError:
        raise ValueError("write the whole address, starting with https:// or http://") from None


def readable_by(parse: Callable[[str], object]) -> AfterValidator:
    """Returns a validator that keeps a value as it was typed, provided that `parse` accepts it."""

    def check(typed: str) -> str:
        parse(typed)
        return typed

    return AfterValidator(check)


def with_scheme(*schemes: str) -> AfterValidator:
    """Returns a validator for an address with one of these schemes. One that has none is given the first."""

    def check(typed: str) -> str:
        if typed and "://" not in typed:
            typed = f"{schemes[0]}://{typed}"
        url = urlsplit(typed)
        if typed and (url.scheme not in schemes or not url.hostname or url.username or url.port == 0):
            raise ValueError(f"write an address such as {schemes[0]}://127.0.0.1:8000, with no login in it")
        return typed.rstrip("/")

    return AfterValidator(check)


Caseless = BeforeValidator(_lower)
Seconds = Annotated[float, Field(ge=0, le=10**8)]
PositiveSeconds = Annotated[float, Field(gt=0, le=10**8)]
Count = Annotated[int, Field(ge=0, le=10**9)]
PositiveCount = Annotated[int, Field(ge=1, le=10**9)]
Port = Annotated[int, Field(ge=1, le=65535)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
ContextSize = Annotated[int, Field(ge=256, le=2**24)]
ThinkLevel = Annotated[Literal["off", "low", "medium", "high", "max"], Caseless]
KeepAlive = Annotated[str, Caseless, AfterValidator(_check_duration)]
Licence = Annotated[str, AfterValidator(_check_licence)]
Citation = Annotated[str, Field(max_length=4000)]
Role = Annotated[Literal["resident", "builder", "steward", "king"], Caseless]
ModelName = Annotated[str, AfterValidator(check_model_name)]
LaneUrl = Annotated[str, AfterValidator(normalise_lane_url)]
OptionalLaneUrl = Annotated[str, AfterValidator(lambda typed: typed and normalise_lane_url(typed))]
ApiType = Annotated[Literal["ollama", "openai"], Caseless]
ApiToken = Annotated[str, AfterValidator(_check_token)]
WebAddress = Annotated[str, with_scheme("https", "http")]
Trait = Annotated[str, Field(max_length=500)]
