"""The client that other services and the CLI use to call the runner."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from village.runner.schemas import (
    AsidePage,
    ControlledResidents,
    ControlRequest,
    DigestPage,
    HoldRequest,
    HoldStatus,
    LaneTokens,
    PastPrompt,
    Setup,
    SetupPlan,
    Status,
    StoredAside,
    StoredDigest,
    Turn,
    TurnPage,
)
from village.runner.schemas.events import Updated
from village.runner.schemas.policy import Policy
from village.runner.schemas.scenario import ScenarioStatus
from village.runner.schemas.usage import ResidentUsage, UsagePage, VillageTime
from village.runtime.client import ServiceClient, make_path_segment

PAGE = 500


class RunnerClient(ServiceClient):
    """Calls the runner's routes, with a method for each."""

    async def status(self, resident: str | None = None) -> Status:
        return Status.model_validate_json(await self._call("GET", "/v1/status", query={"resident": resident}))

    async def scenario(self) -> ScenarioStatus:
        return ScenarioStatus.model_validate_json(await self._call("GET", "/v1/scenario"))

    async def turns(
        self,
        *,
        after: int = 0,
        before: int | None = None,
        limit: int = PAGE,
        resident: str | None = None,
        newest: bool = False,
        ids: Sequence[int] = (),
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> list[Turn]:
        query = {
            "after": after,
            "limit": limit,
            "resident": resident,
            "newest": newest,
            "id": list(ids),
            "before": before,
            "since": since and since.isoformat(),
            "until": until and until.isoformat(),
        }
        return TurnPage.model_validate_json(await self._call("GET", "/v1/turns", query=query)).items

    async def now(self) -> datetime:
        """Returns the time by the village's clock, which is a logical one under `rounds`."""
        return VillageTime.model_validate_json(await self._call("GET", "/v1/time")).now

    async def usage(self, since: datetime, until: datetime) -> list[ResidentUsage]:
        query = {"since": since.isoformat(), "until": until.isoformat()}
        return UsagePage.model_validate_json(await self._call("GET", "/v1/usage", query=query)).items

    async def prompt(self, turn: int) -> PastPrompt:
        return PastPrompt.model_validate_json(await self._call("GET", f"/v1/turns/{turn}/prompt"))

    async def screenshot(self, digest: str) -> bytes:
        return await self._call("GET", f"/v1/screenshots/{make_path_segment(digest)}")

    async def manifest(self, digest: str) -> bytes:
        return await self._call("GET", f"/v1/manifests/{make_path_segment(digest)}")

    async def lane_tokens(self) -> dict[str, str]:
        return LaneTokens.model_validate_json(await self._call("GET", "/v1/lane-tokens")).tokens

    async def digests(self, after: int = 0, resident: str | None = None) -> list[StoredDigest]:
        answer = await self._call("GET", "/v1/digests", query={"after": after, "resident": resident})
        return DigestPage.model_validate_json(answer).items

    async def asides(self, after: int = 0, resident: str | None = None) -> list[StoredAside]:
        answer = await self._call("GET", "/v1/asides", query={"after": after, "resident": resident})
        return AsidePage.model_validate_json(answer).items

    async def control(self, verb: Literal["pause", "resume", "restart"], resident: str | None = None) -> list[str]:
        """Pauses, resumes or restarts one resident, or all of them. Returns the ids of those affected."""
        answer = await self._call("POST", f"/v1/{verb}", ControlRequest(resident=resident))
        return ControlledResidents.model_validate_json(answer).residents

    async def hold(self, seconds: float) -> int:
        """Keeps the village between turns for some seconds. Returns how many actions are still under way."""
        return HoldStatus.model_validate_json(
            await self._call("PUT", "/v1/hold", HoldRequest(seconds=seconds))
        ).still_acting

    async def note_update(self, update: Updated) -> None:
        await self._call("POST", "/v1/updates", update)

    async def policy(self) -> Policy:
        return Policy.model_validate_json(await self._call("GET", "/v1/policy"))

    async def apply_policy(self, policy: Policy, *, dry_run: bool = False) -> SetupPlan:
        return SetupPlan.model_validate_json(await self._call("PUT", "/v1/policy", policy, query={"dry_run": dry_run}))

    async def apply(self, setup: Setup, *, dry_run: bool = False) -> SetupPlan:
        return SetupPlan.model_validate_json(await self._call("POST", "/v1/apply", setup, query={"dry_run": dry_run}))
