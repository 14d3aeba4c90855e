"""Brings into the second run what its runner cannot make: whatever operators, visitors, commands and tools did."""

from dataclasses import dataclass, field
from pathlib import Path

from village.authority import rebuild as authority
from village.commons.item_store import ItemReader
from village.commons.rebuild import Rebuilder
from village.commons.schemas.artifacts import ArtifactRegistered
from village.contracts.events import Draft
from village.core.files import make_private_folder
from village.embedded.village import EmbeddedVillage
from village.lab.record import Record
from village.lab.replay.population import Population
from village.memory import revisions
from village.memory.schemas import MemoryRevised, MemorySaved, parse_memory_number
from village.memory.writer import store_derived
from village.runner.prompt.wording import OWN, ScenarioPhrases, Wording
from village.runner.schemas import SetupChange
from village.runner.schemas.events import (
    Applied,
    ManifestWritten,
    Paused,
    Restarted,
    Resumed,
    TurnDecided,
    VillageFounded,
)
from village.runner.schemas.manifest import Manifest
from village.runtime.database import Connection, insert
from village.runtime.tokens import RosterMember
from village.settings.groups import MemorySettings, RunnerSettings

_RESULT_PREFIXES = ("job.", "browser.", "gpu.", "library.", "research.", "training.", "artifact.evaluated")


def is_outside(event: Draft) -> bool:
    """Says whether an event came from outside the runner's turns, or is the result of a command or a tool."""
    is_of_a_turn = event.kind == TurnDecided.kind or (event.cause or "").startswith(("turn:", "tick:"))
    is_stored_by_the_sandbox = event.kind == ArtifactRegistered.kind and "weights" in event.data
    return not is_of_a_turn or is_stored_by_the_sandbox or event.kind.startswith(_RESULT_PREFIXES)


@dataclass
class OutsideEventApplier:
    """Applies recorded outside events to the village of the second run."""

    record: Record
    village: EmbeddedVillage
    connections: dict[str, Connection]
    """The second run's databases."""
    population: Population = field(default_factory=Population)

    def __post_init__(self) -> None:
        self._commons = Rebuilder(ItemReader(self.connections["commons"], self.village.runner.context.directory))

    async def apply(self, seq: int, event: Draft) -> None:
        """Brings about an event's effect. The caller copies the event itself to the journal."""
        roster = self.village.runner.roster
        memory = self.connections["memory"]
        self._commons.take(seq, event)
        authority.take(self.connections["authority"], event)
        match event.kind:
            case VillageFounded.kind | Applied.kind:
                await self._apply_population(event)
            case Restarted.kind:
                await roster.restart(event.data["resident"] and roster.find(event.data["resident"]))
            case Paused.kind | Resumed.kind:
                await roster.set_paused(
                    event.data["resident"] and roster.find(event.data["resident"]), event.kind == Paused.kind
                )
            case ManifestWritten.kind:
                self._apply_manifest(event.data["manifest"])
            case MemorySaved.kind:
                row = self.record.fetch_row(
                    "memory", "SELECT * FROM memories WHERE id = ?", parse_memory_number(event.data["memory"])
                )
                store_derived(memory, insert(memory, "memories", **row))
            case MemoryRevised.kind:
                row = self.record.fetch_row("memory", "SELECT * FROM revisions WHERE id = ?", event.data["revision"])
                revisions.apply(memory, insert(memory, "revisions", **row))

    async def _apply_population(self, event: Draft) -> None:
        """Applies the residents and settings of a founding or an intervention."""
        self.population.apply(event)
        runner = self.village.runner
        settings = self.population.settings
        living = self.population.list_living()
        joined = [{"change": "joined", "resident": resident.id} for resident in living]
        await runner.roster.apply(
            living, settings, [SetupChange(**change) for change in event.data.get("changes", joined)]
        )
        runner.config.settings = RunnerSettings.model_validate(settings)
        runner.config.policy = runner.read_applied_policy()
        runner.context.entropy.seed = runner.config.settings.seed
        self.village.gateway.settings = MemorySettings.model_validate(settings)
        self.village.clients.keyring.publish(
            RosterMember(id=resident.id, retired=resident.retired, role=resident.settings.role)
            for resident in runner.roster.everyone.values()
        )

    def _apply_manifest(self, digest: str) -> None:
        """Gives the runner a manifest's prompts, and its account of who shared a lane."""
        manifest = Manifest.model_validate_json(self.record.manifest(digest))
        runner = self.village.runner
        for resident in runner.roster.living:
            resident.lane_label = manifest.residents[resident.id]["lane"]
        runner.config.phrases = ScenarioPhrases(manifest.prompts.pop(ScenarioPhrases.FILE, ""))
        if manifest.prompts != runner.config.wording.files:
            folder = self.village.configuration.layout.root / digest
            own_files = {}
            for name, text in manifest.prompts.items():
                place = folder / "prompts" if name.startswith("prompts/") else folder
                if name.startswith(OWN):
                    own_files[name.removeprefix(OWN)] = text
                else:
                    (make_private_folder(place) / Path(name).name).write_bytes(text.encode())
            runner.config.wording = Wording(folder, own_files)
