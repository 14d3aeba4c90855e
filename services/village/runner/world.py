"""The list of what residents are told and what they can do. A new section, handler or factor is added here."""

from collections.abc import Sequence
from dataclasses import dataclass

from village.contracts.actions import Action
from village.core.clock import Clock
from village.core.entropy import Entropy
from village.runner.actions.artifacts import ArtifactHandler
from village.runner.actions.authority import AuthorityHandler
from village.runner.actions.base import ActionHandler
from village.runner.actions.board import BoardHandler
from village.runner.actions.browser import BrowserHandler
from village.runner.actions.build import BuildHandler
from village.runner.actions.calc import CalcHandler
from village.runner.actions.federation import FederationHandler
from village.runner.actions.history import HistoryHandler
from village.runner.actions.jobs import JobHandler
from village.runner.actions.library import LibraryHandler
from village.runner.actions.memory import MemoryHandler
from village.runner.actions.notices import NoticeHandler
from village.runner.actions.outside import JudgeHandler, ResearchHandler
from village.runner.actions.personal import PersonalHandler
from village.runner.actions.revisions import RevisionHandler
from village.runner.actions.shell import ShellHandler
from village.runner.actions.tasks import TaskHandler
from village.runner.actions.teams import TeamHandler
from village.runner.actions.training import TrainingHandler
from village.runner.admin.roster import Roster
from village.runner.clients import RunnerClients
from village.runner.config import RunnerConfig
from village.runner.digests.asides import AsideCaller
from village.runner.digests.evidence import EvidenceCollector
from village.runner.digests.store import DigestStore
from village.runner.factors.base import PolicyFactor
from village.runner.factors.checkpoint import Checkpoint
from village.runner.factors.restrictions import Restrictions
from village.runner.factors.runner_notes import RunnerNotes
from village.runner.factors.suggestions import PairingSection, TemplateSection
from village.runner.prompt.memory_cards import MemoryCards
from village.runner.prompt.sections.board import BoardSection
from village.runner.prompt.sections.digest import DigestSection
from village.runner.prompt.sections.home import HomeSection
from village.runner.prompt.sections.items import ItemSection
from village.runner.prompt.sections.jobs import JobSection
from village.runner.prompt.sections.note import NoteSection
from village.runner.prompt.sections.notices import NoticeSection
from village.runner.prompt.sections.peers import PeerSection
from village.runner.prompt.sections.places import PlaceSection
from village.runner.prompt.sections.programs import ProgramSection
from village.runner.prompt.sections.recall import RecallSection
from village.runner.prompt.sections.resources import ResourceSection
from village.runner.prompt.sections.revisions import RevisionSection
from village.runner.prompt.sections.training import TrainingSection
from village.runner.prompt.view import PromptSection
from village.runner.repetition import RepetitionGuard
from village.runner.resident import Resident
from village.runner.store.notes import NoteStore
from village.runner.workshop.builds import Builder
from village.runner.workshop.checks import CheckVerifier
from village.runner.workshop.ideas import IdeaChooser
from village.runner.workshop.inputs import InputChooser
from village.runner.workshop.novelty import NoveltyChecker
from village.runner.workshop.tasks import TaskSupport
from village.runner.workshop.trials import TrialRunner
from village.runner.workshop.twins import TwinVerifier
from village.runner.workshop.writer import FileWriter


@dataclass(frozen=True)
class World:
    """The sections of a prompt and the handlers of actions, in the order of the prompt, and the factors over them."""

    sections: Sequence[PromptSection]
    handlers: Sequence[ActionHandler]
    factors: Sequence[PolicyFactor]

    def find_objection(self, resident: Resident, kind: type[Action]) -> str | None:
        """Returns why a factor keeps this action from the resident, if one does."""
        return next(filter(None, (factor.find_objection(resident, kind) for factor in self.factors)), None)

    def asks_for(self, resident: Resident, kind: type[Action]) -> bool:
        return any(factor.asks_for(resident, kind) for factor in self.factors)

    def find_handler(self, action: Action) -> ActionHandler:
        return next(handler for handler in self.handlers if type(action) in handler.actions)


@dataclass(frozen=True)
class RunnerParts:
    """The parts of the runner itself that sections and handlers use."""

    clock: Clock
    entropy: Entropy
    notes: NoteStore
    digests: DigestStore
    collector: EvidenceCollector
    asides: AsideCaller
    repetition: RepetitionGuard


def build_world(config: RunnerConfig, roster: Roster, parts: RunnerParts, clients: RunnerClients) -> World:
    cards = MemoryCards(config, parts.clock)
    checkpoint = Checkpoint(config, roster)
    trials = TrialRunner(config, clients.sandbox)
    chooser = InputChooser(config, parts.asides)
    writer = FileWriter(config, parts.asides, trials)
    novelty = NoveltyChecker(clients.commons, trials)
    ideas = IdeaChooser(config, clients.commons, parts.asides)
    tasks = TaskSupport(clients.commons, trials)
    builder = Builder(config, clients.commons, clients.sandbox, trials, chooser, writer, novelty, ideas, tasks)
    checks = CheckVerifier(config, clients.commons, clients.sandbox)
    twins = TwinVerifier(config, clients.commons, trials, chooser, writer)
    return World(
        sections=[
            NoteSection(config),
            RevisionSection(config, clients.memory, parts.digests, parts.collector),
            DigestSection(config, parts.digests),
            NoticeSection(config),
            PeerSection(config, roster),
            PairingSection(config, roster),
            BoardSection(config),
            RecallSection(config, clients.memory, cards),
            JobSection(config, clients.sandbox),
            TrainingSection(config),
            ResourceSection(config),
            PlaceSection(config),
            HomeSection(config),
            TemplateSection(config),
            ProgramSection(config),
            ItemSection(config),
            checkpoint,
        ],
        handlers=[
            BuildHandler(config, builder),
            ShellHandler(config, clients.sandbox, clients.authority),
            JobHandler(config, clients.sandbox),
            BrowserHandler(config, clients.sandbox),
            BoardHandler(config, clients.commons, roster),
            MemoryHandler(config, clients.memory, parts.collector, cards),
            RevisionHandler(config, clients.memory, parts.collector, cards),
            HistoryHandler(config, clients.commons, parts.asides, parts.clock),
            CalcHandler(config, clients.tools),
            ArtifactHandler(config, clients.commons, clients.sandbox, checks, twins),
            TrainingHandler(config, clients.commons, clients.sandbox),
            TaskHandler(config, clients.commons),
            TeamHandler(config, clients.commons),
            NoticeHandler(config, clients.commons),
            FederationHandler(config, clients.commons),
            LibraryHandler(config, clients.tools, parts.repetition),
            ResearchHandler(config, clients.tools),
            JudgeHandler(config, clients.tools),
            AuthorityHandler(config, clients.authority),
            PersonalHandler(config, parts.notes, parts.repetition),
        ],
        factors=[Restrictions(config), checkpoint, RunnerNotes(config, clients.memory)],
    )
