"""The operator's clients for a village's services, whichever way they are reached."""

from collections.abc import Callable
from dataclasses import dataclass

import httpx

from village.authority.client import AuthorityClient
from village.commons.client import CommonsClient
from village.core.ids import OPERATOR
from village.core.tokens import Keyring
from village.memory.client import MemoryClient
from village.runner.client import RunnerClient
from village.sandbox.client import SandboxClient


@dataclass(frozen=True)
class Clients:
    keyring: Keyring
    commons: CommonsClient
    memory: MemoryClient
    authority: AuthorityClient
    sandbox: SandboxClient
    runner: RunnerClient

    @classmethod
    def over(cls, http: Callable[[str], httpx.AsyncClient], keyring: Keyring) -> "Clients":
        token = keyring.token(OPERATOR)
        return cls(
            keyring,
            CommonsClient(http("commons"), token),
            MemoryClient(http("memory"), token),
            AuthorityClient(http("authority"), token),
            SandboxClient(http("sandbox"), token),
            RunnerClient(http("runner"), token),
        )
