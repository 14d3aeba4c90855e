"""Stores each manifest once under its hash, and names it in the journal whenever it may have changed."""

import asyncio
import json
import logging
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

from village.commons.journal_client import JournalClient
from village.commons.schemas.journal import Selection
from village.commons.schemas.models import ModelImported
from village.contracts.events import digest, short_digest
from village.contracts.ids import ENVIRONMENT, OPERATOR
from village.core.errors import Damaged, NotFound, Unavailable
from village.lanes.identity import ModelIdentity
from village.runner.admin import provenance
from village.runner.admin.changes import dump_for_record
from village.runner.admin.roster import Roster, set_fact
from village.runner.config import RunnerConfig
from village.runner.decisions.model_caller import ModelCaller
from village.runner.prompt.wording import ScenarioPhrases
from village.runner.resident import Resident
from village.runner.schemas.events import ManifestWritten, ModelChanged, Occasion
from village.runner.schemas.manifest import Manifest
from village.runtime.context import ServiceContext
from village.runtime.database import Connection, Database
from village.settings.residents import ResidentSettings
from village.text.plain import to_json

log = logging.getLogger(__name__)
IDENTIFY_SECONDS = 60
_REFRESH_SECONDS = 2
_IDENTITIES_FACT = "identities"
_BODY = "SELECT body FROM manifests WHERE digest = ?"


def _identity_key(settings: ResidentSettings) -> str:
    return f"{short_digest(settings.endpoint)} {settings.model}"


@dataclass
class ManifestWriter:
    """Writes a manifest at each start, after each intervention, and when a lane has changed."""

    database: Database
    context: ServiceContext
    config: RunnerConfig
    roster: Roster
    caller: ModelCaller
    journal: JournalClient
    in_the_stack: bool
    intervening: asyncio.Lock = field(default_factory=asyncio.Lock)
    """This lock is held from an intervention of the runner's own until its manifest is written."""
    _identified_at: float = -math.inf
    _written_departures: dict[str, list[str]] = field(default_factory=dict)

    def body(self, manifest: str) -> str:
        """Returns the JSON of the manifest with this hash."""
        if body := self.database.value(_BODY, [manifest]):
            return str(body)
        raise NotFound("No manifest has that hash. `village manifests` lists them.")

    async def write(self, occasion: Occasion) -> None:
        body = to_json(self._build_manifest().model_dump())
        self._warn_of_new_departures()

        def store(db: Connection) -> None:
            db.execute("INSERT OR IGNORE INTO manifests VALUES (?, ?)", [digest(body), body])

        await self.roster.record_event(ManifestWritten(manifest=digest(body), occasion=occasion), "runner", store)

    async def identify_lanes(self) -> bool:
        """Asks each lane for its version and its model's digest, and returns whether anything is new.

        What a lane does not say now stays as it was last seen.
        """
        self._identified_at = time.monotonic()
        known = self.roster.fact(_IDENTITIES_FACT) or {}
        is_new = False
        users = {_identity_key(resident.settings): resident for resident in reversed(self.roster.living)}
        identities = await asyncio.gather(*map(self.caller.identify, users.values()))
        imports = {
            event.data["digest"]: event.data["parentage"] async for event in self.journal.scan(ModelImported.kind)
        }
        for (key, user), identity in zip(users.items(), identities, strict=True):
            before = known.get(key, {})
            known[key] = before | identity.model_dump(exclude_none=True)
            known[key].pop("parentage", None)
            if parentage := imports.get(known[key].get("digest")):
                known[key]["parentage"] = parentage
            is_new |= known[key] != before
            if "digest" in before and before["digest"] != known[key]["digest"]:
                await self._note_model_change(user, before["digest"], known[key]["digest"])
        if is_new:
            await self.database.write(lambda db: set_fact(db, _IDENTITIES_FACT, known))
        return is_new

    def read_identity(self, resident: Resident) -> dict[str, Any]:
        """Returns the `version` and the `digest` that a resident's lane last gave, and the digest's `parentage`."""
        return dict((self.roster.fact(_IDENTITIES_FACT) or {}).get(_identity_key(resident.settings), {}))

    async def write_if_behind(self, settle: Callable[[], Awaitable[None]]) -> None:
        """Writes a manifest if the operator has acted since the last one, in a service that never calls the runner."""
        if await self._is_behind():
            async with self.intervening:
                await settle()  # its manifest may be on the way
                if await self._is_behind():
                    await self.write("intervention")
                    await settle()

    async def refresh(self, settle: Callable[[], Awaitable[None]], *, at_once: bool = False) -> None:
        """Writes a manifest if a lane has changed or the operator has acted. Lanes are asked only now and then."""
        is_due = at_once or time.monotonic() - self._identified_at > IDENTIFY_SECONDS
        if (is_due and await self.identify_lanes()) or self._collect_departures() != self._written_departures:
            await self.write("lane")
        await self.write_if_behind(settle)

    async def keep_refreshing(self, settle: Callable[[], Awaitable[None]]) -> None:
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            try:
                await self.refresh(settle)
            except Unavailable as error:
                log.info("The next manifest has to wait: %s", error)

    async def verify(self) -> None:
        """Raises Damaged if a manifest that the journal names is missing or has been altered."""
        for manifest in {event.data["manifest"] async for event in self.journal.scan(ManifestWritten.kind)}:
            if digest(self.database.value(_BODY, [manifest]) or "") != manifest:
                raise Damaged(f"{self.database.path}: manifest {manifest} is missing, or does not match its hash.")

    def _warn_of_new_departures(self) -> None:
        present = self._collect_departures()
        for resident, departures in present.items():
            if departures != self._written_departures.get(resident):
                log.warning("For %s, %s.", resident, "; ".join(departures))
        self._written_departures = present

    def _collect_departures(self) -> dict[str, list[str]]:
        return {resident.id: resident.departures for resident in self.roster.living if resident.departures}

    async def _is_behind(self) -> bool:
        """Returns whether the operator's newest event is later than the newest manifest."""
        newest = await self.journal.select(Selection(actor=OPERATOR, limit=1))
        last = await self.journal.select(Selection(kind=[ManifestWritten.kind], limit=1))
        return bool(newest) and (not last or last[0].seq < newest[0].seq)

    async def _note_model_change(self, user: Resident, old: str, new: str) -> None:
        model = user.settings.model
        log.warning("%s on %s is no longer the model that it was. This is on record.", model, user.lane_label)
        await self.roster.record_event(ModelChanged(lane=user.lane_label, model=model, old=old, new=new), ENVIRONMENT)
        for resident in self.roster.living:
            if _identity_key(resident.settings) == _identity_key(user.settings):
                resident.facts = resident.facts and replace(resident.facts, confirmed=False)

    def _build_manifest(self) -> Manifest:
        known = self.roster.fact(_IDENTITIES_FACT) or {}
        images = self.context.layout.image_ids
        phrases = self.config.phrases.text

        def describe(resident: Resident) -> dict[str, object]:
            facts = known.get(_identity_key(resident.settings), {})
            identity = ModelIdentity(**facts)
            lane = {"lane": resident.lane_label, "lane_version": identity.version, "model_digest": identity.digest}
            departures = {"lane_departures": resident.departures} if resident.departures else {}
            descent = {"parentage": facts["parentage"]} if "parentage" in facts else {}
            return dump_for_record(resident.settings) | lane | departures | descent

        return Manifest(
            code=provenance.describe_code(),
            images=json.loads(images.read_bytes()) if self.in_the_stack and images.exists() else {},
            hardware=provenance.describe_hardware(),
            seed=self.context.entropy.seed,
            residents={resident.id: describe(resident) for resident in self.roster.living},
            settings=self.roster.applied_settings,
            prompts=self.config.wording.files | ({ScenarioPhrases.FILE: phrases} if phrases else {}),
        )
