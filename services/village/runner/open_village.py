"""The world with no goal: what its residents observe, and what they can do."""

from dataclasses import dataclass

from village.authority.client import AuthorityClient
from village.commons.client import CommonsClient
from village.memory.client import MemoryClient
from village.runner.actions.authority import AuthorityFamily
from village.runner.actions.board import BoardFamily
from village.runner.actions.calc import CalcFamily
from village.runner.actions.memory import MemoryFamily
from village.runner.actions.personal import PersonalFamily
from village.runner.actions.shell import ShellFamily
from village.runner.notes import Notes
from village.runner.plugins import Family, Rules, Source
from village.runner.roster import Roster
from village.runner.sources.board import BoardSource
from village.runner.sources.jobs import JobSource
from village.runner.sources.note import NoteSource
from village.runner.sources.peers import PeerSource
from village.runner.sources.places import PlaceSource
from village.runner.sources.recall import RecallSource
from village.runner.sources.resources import ResourceSource
from village.sandbox.client import SandboxClient
from village.tools.client import ToolsClient


@dataclass(frozen=True)
class Neighbours:
    """The other services, with the runner's own token."""

    commons: CommonsClient
    memory: MemoryClient
    sandbox: SandboxClient
    tools: ToolsClient
    authority: AuthorityClient


@dataclass(frozen=True)
class World:
    sources: list[Source]
    families: list[Family]


def open_village(rules: Rules, roster: Roster, notes: Notes, neighbours: Neighbours) -> World:
    return World(
        sources=[
            NoteSource(rules, notes),
            PeerSource(rules, roster),
            BoardSource(rules, neighbours.commons),
            RecallSource(rules, neighbours.memory),
            JobSource(rules, neighbours.sandbox),
            ResourceSource(rules, neighbours.sandbox),
            PlaceSource(rules, neighbours.authority),
        ],
        families=[
            ShellFamily(rules, neighbours.sandbox, neighbours.authority),
            BoardFamily(rules, neighbours.commons, roster),
            MemoryFamily(rules, neighbours.memory),
            CalcFamily(rules, neighbours.tools),
            AuthorityFamily(rules, neighbours.authority),
            PersonalFamily(rules, notes),
        ],
    )
