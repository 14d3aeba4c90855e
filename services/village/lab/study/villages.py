"""The villages of one run. An arm has one, unless it lives apart: then each resident has a village of its own."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from village.backup_format.writer import write_backup
from village.contracts.ids import EVERYONE, OPERATOR
from village.core.errors import Refused
from village.core.files import make_private_folder, write_private
from village.downloads.programs import find_bubblewrap
from village.embedded.changes import apply_configuration
from village.embedded.village import EmbeddedVillage, open_embedded
from village.lab.forks import ForkChanges, make_fork
from village.lab.study.jobs import StudyJob
from village.lab.study.protocol import COMMONS, SETTING_GROUPS, StudyLane, StudyResident, build_resident
from village.lanes.scripted import ScriptedLane
from village.runner.schemas.events import FilesSeeded
from village.runner.schemas.policy import LOCAL_FILE, Policy
from village.runtime.server import listen, serving
from village.sandbox import homes
from village.sandbox.confinement import Folders
from village.sandbox.launcher import open_folder
from village.settings.configuration import BLOCK_FIELDS, Configuration
from village.settings.env_file import change_env_file
from village.settings.groups import HostSettings, Settings, key_for
from village.settings.own_wording import CONSTITUTION
from village.text.plain import to_json


@dataclass
class RunVillage:
    """An embedded village of a run, with those of the arm's residents who live in it now."""

    name: str
    job: StudyJob
    lanes: Mapping[str, StudyLane]
    embedded: EmbeddedVillage
    members: dict[str, StudyResident]
    numbers: dict[str, int]
    """The number of everyone who has ever lived there, by name."""

    @property
    def folders(self) -> Folders:
        layout = self.embedded.configuration.layout
        return Folders.under(layout.state("sandbox"), layout.resident_sockets, {})

    def list_homes(self) -> dict[str, Path]:
        """Returns the home of everyone who has ever lived there, by name."""
        everyone = self.embedded.runner.roster.everyone
        return {resident.settings.name: self.folders.home(key) for key, resident in everyone.items()}

    async def apply(self) -> None:
        """Brings the village in line with `members`. A newcomer gets the next number."""
        residents = []
        for member in self.members.values():
            number = self.numbers.setdefault(member.name, max(self.numbers.values(), default=0) + 1)
            token = self.job.tokens.get(member.lane, "")
            residents.append(build_resident(self.lanes[member.lane], member, number, token))
        configuration = self.embedded.configuration = replace(self.embedded.configuration, residents=residents)
        await apply_configuration(self.embedded.clients, configuration, policy=Policy(**self.job.arm.policy))

    async def seed_files(self) -> None:
        """Puts the arm's files in place, and records that. No link is followed, and no file is overwritten."""
        places = {COMMONS: self.folders.commons} | self.list_homes()
        digests = {}
        for seed in self.job.arm.files:
            bundle = self.job.protocol.materials.bundles[seed.path]
            for name in self.members if seed.to == EVERYONE else places.keys() & {seed.to}:
                with open_folder(make_private_folder(places[name])) as folder:
                    path = homes.unpack(folder, homes.Tree.from_bundle(bundle), "seeded")
                digests[f"{name}/{path}"] = self.job.protocol.digests[seed.path]
        if digests:
            await self.embedded.runner.roster.record_event(FilesSeeded(digests=digests), OPERATOR)

    async def take_snapshot(self) -> bytes:
        """Returns a snapshot of the village, which must be closed. The lanes' tokens stay out."""
        configuration = self.embedded.configuration
        protocol = self.job.protocol
        values = self.job.arm.settings | {key_for(name): value for name, value in _choose_settings(self.job).items()}
        values |= {key_for("dataset_licence"): protocol.licence, key_for("dataset_citation"): protocol.citation}
        for resident in configuration.residents:
            values |= {resident.setting(name): getattr(resident, name) for name in BLOCK_FIELDS if name != "api_token"}
        write_private(configuration.path, f"# Run {self.name} of the study {protocol.digest[:12]}.\n")
        change_env_file(
            configuration.path, {key: str(value) for key, value in values.items() if value not in (None, "")}
        )
        write_private(configuration.path.with_name(LOCAL_FILE), to_json(self.job.arm.policy))
        snapshot = configuration.path.with_name("snapshot")
        await write_backup(configuration, snapshot, nullcontext(), with_key=False)
        return snapshot.read_bytes()


@asynccontextmanager
async def open_villages(job: StudyJob, folder: Path) -> AsyncIterator[list[RunVillage]]:
    """Opens a run's villages in `folder`, with their residents and files. It takes no turn."""
    residents = job.arm.residents
    groups = {f"{job.name}-{member.name}": [member] for member in residents} if job.arm.apart else {job.name: residents}
    async with AsyncExitStack() as stack:
        lanes = await _serve_scripts(job, stack)
        villages = []
        for name, members in groups.items():
            embedded = await stack.enter_async_context(_open_village(job, folder / name))
            earlier = [resident.settings for resident in embedded.runner.roster.everyone.values()]
            numbers = {resident.name: resident.number for resident in earlier}
            numbers = numbers or {member.name: number for number, member in enumerate(residents, 1)}
            village = RunVillage(name, job, lanes, embedded, {member.name: member for member in members}, numbers)
            await village.apply()
            if any(resident.paused for resident in embedded.runner.roster.living):  # as a snapshot may have left them
                await embedded.clients.runner.control("resume", None)
            await village.seed_files()
            villages.append(village)
        yield villages


@asynccontextmanager
async def _open_village(job: StudyJob, folder: Path) -> AsyncIterator[EmbeddedVillage]:
    """Opens a new village, or a fork of the arm's snapshot, with the arm's settings and constitution."""
    materials = job.protocol.materials
    make_private_folder(folder)
    if job.arm.snapshot:
        source = folder.with_name(Path(job.arm.snapshot).name)
        source.write_bytes(materials.snapshots[job.arm.snapshot])
        await asyncio.to_thread(make_fork, source, folder, ForkChanges([], [], []))
    if job.arm.constitution:
        write_private(folder / CONSTITUTION, materials.constitutions[job.arm.constitution])
    # These are not read from a file, since the shell's variables would then come on top.
    values = {name: value for group in (HostSettings, *SETTING_GROUPS) for name, value in group(**job.arm.settings)}
    values |= _choose_settings(job) | {"root": folder / "village", "pull_models": False}
    configuration = Configuration(folder / ".env", Settings.model_construct(**values), [], [])
    async with open_embedded(configuration, bubblewrap=find_bubblewrap()) as village:
        if village.runner.status(None).scenario:
            raise Refused(
                f"{job.arm.snapshot} is a scenario's snapshot. A run can start only from the snapshot of a "
                "village that has no scenario."
            )
        yield village


def _choose_settings(job: StudyJob) -> dict[str, object]:
    """Returns the settings that a study chooses itself, by their fields' names."""
    return {
        "scheduler": "rounds",
        "seed": job.seed,
        "scenario": job.protocol.scenario or "",
        "scenario_options": ",".join(f"{name}={value}" for name, value in job.arm.options.items()),
    }


async def _serve_scripts(job: StudyJob, stack: AsyncExitStack) -> dict[str, StudyLane]:
    """Serves the arm's scripted lanes until `stack` closes, and returns all its lanes with their addresses."""
    apps = []
    lanes = job.protocol.list_lanes(job.arm)
    for name, lane in lanes.items():
        if lane.script:
            listener = stack.enter_context(listen("127.0.0.1", 0, "nothing"))
            apps.append((ScriptedLane({lane.model: lane.script}).app(), [listener]))
            lanes[name] = lane.model_copy(update={"url": f"http://127.0.0.1:{listener.getsockname()[1]}"})
    await stack.enter_async_context(serving(*apps))
    return lanes
