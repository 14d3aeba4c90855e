"""The routes of the runner service."""

from typing import Annotated

from fastapi import FastAPI, Path, Query, Response

from village.contracts.actions import ActionResult, NewAction
from village.contracts.ids import ENVIRONMENT
from village.core.clock import stamp
from village.runner.resident import Resident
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
    TurnPage,
)
from village.runner.schemas.events import Updated
from village.runner.schemas.manifest import Manifest
from village.runner.schemas.policy import Policy
from village.runner.schemas.scenario import ScenarioStatus
from village.runner.schemas.usage import EARLIEST, LATEST, Moment, UsagePage, VillageTime
from village.runner.service import Runner
from village.runtime.app import (
    ONLOOKERS,
    OPERATOR_ONLY,
    THE_SERVICE,
    PageSize,
    Position,
    RequestOrigin,
    allow_only,
    create_router,
    create_service_app,
    limit_body,
    verify_routes,
)
from village.runtime.database import MAX_ROW_ID
from village.runtime.tokens import Caller

MAX_SETUP_BYTES = 16 * 2**20


def _list_ids(residents: list[Resident]) -> ControlledResidents:
    return ControlledResidents(residents=[resident.id for resident in residents])


TheRunner = Annotated[Runner, THE_SERVICE]
routes = create_router()


def _find_key(runner: Runner, resident: str | None) -> str | None:
    return None if resident is None else runner.roster.find(resident, living_only=False).key


@routes.get("/v1/status", dependencies=[ONLOOKERS])
async def status(runner: TheRunner, resident: str | None = None) -> Status:
    """Returns the state of the village and of each resident, or only of `resident`."""
    return runner.status(resident)


@routes.get("/v1/scenario", dependencies=[ONLOOKERS])
async def scenario(runner: TheRunner) -> ScenarioStatus:
    """Returns the current state of the village's scenario."""
    return runner.ticks.status()


@routes.get("/v1/turns", dependencies=[ONLOOKERS])
async def turns(
    runner: TheRunner,
    after: Position = 0,
    before: Position = MAX_ROW_ID,
    limit: PageSize = 100,
    resident: str | None = None,
    newest: bool = False,
    ids: Annotated[list[int] | None, Query(alias="id", max_length=1000)] = None,
    since: Moment | None = None,
    until: Moment | None = None,
) -> TurnPage:
    """Lists finished turns, which can be chosen by id, by time or by resident."""
    key = _find_key(runner, resident)
    times = (stamp(since or EARLIEST), stamp(until or LATEST)) if since or until else None
    return TurnPage(
        items=runner.store.turns(
            after=after, before=before, limit=limit, key=key, newest=newest, ids=ids or [], times=times
        )
    )


@routes.get("/v1/time", dependencies=[ONLOOKERS])
async def village_time(runner: TheRunner) -> VillageTime:
    """Returns the time on the village's clock, which under `rounds` is not the real time."""
    return VillageTime(now=runner.context.clock.now())


@routes.get("/v1/usage", dependencies=[ONLOOKERS])
async def usage(runner: TheRunner, since: Moment = EARLIEST, until: Moment = LATEST) -> UsagePage:
    """Sums up each resident's turns, tokens and lane time, from `since` up to `until`."""
    return UsagePage(items=await runner.store.sum_usage(stamp(since), stamp(until)))


@routes.get("/v1/turns/{turn}/prompt", dependencies=[ONLOOKERS])
async def prompt(runner: TheRunner, turn: Annotated[int, Path(ge=0, le=MAX_ROW_ID)]) -> PastPrompt:
    """Returns the exact messages that the model was sent in a turn, and the schema for its reply."""
    return runner.store.read_prompt(turn)


@routes.get("/v1/screenshots/{digest}", dependencies=[ONLOOKERS], response_class=Response)
async def screenshot(runner: TheRunner, digest: str) -> Response:
    """Returns a screenshot of a resident's browser as a JPEG, by its SHA-256."""
    return Response(await runner.screenshot(digest), media_type="image/jpeg")


@routes.get("/v1/manifests/{digest}", dependencies=[ONLOOKERS], response_model=Manifest)
async def manifest(runner: TheRunner, digest: str) -> Response:
    """Returns a manifest by its SHA-256, as the exact bytes that were hashed."""
    return Response(runner.manifests.body(digest), media_type="application/json")


@routes.get("/v1/lane-tokens", dependencies=[allow_only("poller")])
async def lane_tokens(runner: TheRunner) -> LaneTokens:
    """Returns each lane's API token, which telemetry needs to poll the lane. These tokens are never stored."""
    residents = reversed(runner.roster.living)
    return LaneTokens(tokens={resident.lane_label: resident.settings.api_token for resident in residents})


@routes.get("/v1/digests", dependencies=[ONLOOKERS])
async def digests(
    runner: TheRunner, after: Position = 0, limit: PageSize = 100, resident: str | None = None
) -> DigestPage:
    """Lists the versions of the residents' digests."""
    return DigestPage(items=runner.digests.list_versions(after, limit, _find_key(runner, resident)))


@routes.get("/v1/asides", dependencies=[ONLOOKERS])
async def asides(
    runner: TheRunner, after: Position = 0, limit: PageSize = 100, resident: str | None = None
) -> AsidePage:
    """Lists the model calls that did not choose an action, such as those that wrote programs or digests."""
    return AsidePage(items=runner.digests.list_asides(after, limit, _find_key(runner, resident)))


@routes.post("/v1/actions")
async def act(
    runner: TheRunner,
    caller: Annotated[Caller, allow_only("resident", "service")],
    new: NewAction,
    origin: RequestOrigin,
) -> ActionResult:
    """Carries out a resident's action outside a turn. The `village-*` commands in a resident's shell use it."""
    return ActionResult(result=await runner.act(caller, new, origin))


@routes.post("/v1/updates", status_code=204, dependencies=[OPERATOR_ONLY])
async def note_update(runner: TheRunner, update: Updated) -> None:
    """Records in the journal that the host's packages were updated."""
    await runner.roster.record_event(update, ENVIRONMENT)


@routes.post("/v1/pause", dependencies=[OPERATOR_ONLY])
async def pause(runner: TheRunner, control: ControlRequest) -> ControlledResidents:
    """Pauses one resident, or the whole village."""
    return _list_ids(await runner.set_paused(control.resident, True))


@routes.post("/v1/resume", dependencies=[OPERATOR_ONLY])
async def resume(runner: TheRunner, control: ControlRequest) -> ControlledResidents:
    """Ends the pause of one resident, or of the whole village."""
    return _list_ids(await runner.set_paused(control.resident, False))


@routes.post("/v1/restart", dependencies=[OPERATOR_ONLY])
async def restart(runner: TheRunner, control: ControlRequest) -> ControlledResidents:
    """Ends the running commands of one resident or of all, and opens a new episode for each."""
    return _list_ids(await runner.restart(control.resident))


@routes.put("/v1/hold", dependencies=[OPERATOR_ONLY])
async def hold(runner: TheRunner, wanted: HoldRequest) -> HoldStatus:
    """Keeps the village between turns for some seconds, so that a backup can be taken."""
    return HoldStatus(still_acting=runner.gate.hold(wanted.seconds))


@routes.post("/v1/apply", dependencies=[OPERATOR_ONLY], **limit_body(MAX_SETUP_BYTES))
async def apply(runner: TheRunner, setup: Setup, dry_run: bool = False) -> SetupPlan:
    """Puts new residents, settings and policy into effect. With `dry_run`, it only lists the changes."""
    return await runner.apply(setup, dry_run=dry_run)


@routes.get("/v1/policy", dependencies=[ONLOOKERS])
async def policy(runner: TheRunner) -> Policy:
    """Returns the policy that is in force."""
    return runner.read_applied_policy()


@routes.put("/v1/policy", dependencies=[OPERATOR_ONLY])
async def apply_policy(runner: TheRunner, policy: Policy, dry_run: bool = False) -> SetupPlan:
    """Puts a new policy into effect. With `dry_run`, it only lists the changes."""
    return await runner.apply_policy(policy, dry_run=dry_run)


def create_app(runner: Runner) -> FastAPI:
    return create_service_app(
        "runner", runner.context.directory, [routes, verify_routes], runner, refusals=runner.refusals
    )
