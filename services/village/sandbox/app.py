"""The routes of the sandbox service."""

from typing import Annotated

from fastapi import Body, FastAPI, Response

from village.contracts.bundles import MAX_BUNDLE_BODY_BYTES, Bundle
from village.contracts.programs import ProgramId
from village.runtime.app import (
    ONLOOKERS,
    THE_SERVICE,
    AResident,
    AWriter,
    PageSize,
    Position,
    RequestOrigin,
    allow_only,
    create_router,
    create_service_app,
    limit_body,
    verify_routes,
)
from village.sandbox.schemas import (
    Fullness,
    HomePath,
    HomeText,
    Job,
    JobPage,
    NewCheck,
    NewCopy,
    NewGift,
    NewJob,
    Resources,
)
from village.sandbox.schemas.browser import AnyBrowserOperation, BrowserVisit
from village.sandbox.schemas.trials import MAX_TRIAL_BODY_BYTES, Code, NewTrial, Trial
from village.sandbox.service import Sandbox
from village.sandbox.training.routes import training_routes
from village.settings.groups import SandboxSettings

TheSandbox = Annotated[Sandbox, THE_SERVICE]
routes = create_router()


@routes.post("/v1/jobs")
async def run(sandbox: TheSandbox, resident: AResident, new: NewJob, origin: RequestOrigin) -> Job:
    return await sandbox.run(resident, new, origin)


@routes.post("/v1/checks", **limit_body(MAX_BUNDLE_BODY_BYTES))
async def check(sandbox: TheSandbox, resident: AResident, new: NewCheck, origin: RequestOrigin) -> Job:
    return await sandbox.check(resident, new, origin)


@routes.post("/v1/bundles")
async def pack(sandbox: TheSandbox, resident: AResident, wanted: HomePath) -> Bundle:
    return await sandbox.transfers.pack(resident, wanted.path)


@routes.post("/v1/copies", **limit_body(MAX_BUNDLE_BODY_BYTES))
async def unpack(sandbox: TheSandbox, resident: AResident, new: NewCopy) -> HomePath:
    return HomePath(path=await sandbox.transfers.unpack(resident, new))


@routes.post("/v1/texts")
async def read_text(sandbox: TheSandbox, resident: AResident, wanted: HomePath) -> HomeText:
    return await sandbox.transfers.read_text(resident, wanted.path)


@routes.put("/v1/texts", status_code=204)
async def write_text(sandbox: TheSandbox, resident: AResident, file: HomeText) -> None:
    await sandbox.transfers.write_text(resident, file)


@routes.post("/v1/trials", **limit_body(MAX_TRIAL_BODY_BYTES))
async def try_program(sandbox: TheSandbox, resident: AResident, new: NewTrial, origin: RequestOrigin) -> Trial:
    return await sandbox.try_program(resident, new, origin)


@routes.put("/v1/programs/{name}", status_code=204, dependencies=[allow_only("service")])
async def publish(sandbox: TheSandbox, name: ProgramId, code: Code) -> None:
    await sandbox.publish(name, code)


@routes.post("/v1/visits")
async def browse(
    sandbox: TheSandbox,
    resident: AResident,
    operation: Annotated[AnyBrowserOperation, Body(discriminator="operation")],
    origin: RequestOrigin,
) -> BrowserVisit:
    return await sandbox.browse(resident, operation, origin)


@routes.get("/v1/screenshots/{digest}", dependencies=[allow_only("service", "operator")], response_class=Response)
async def screenshot(sandbox: TheSandbox, digest: str) -> Response:
    return Response(sandbox.jobs.visits.read_screenshot(digest), media_type="image/jpeg")


@routes.get("/v1/jobs/ended")
async def ended_in_background(
    sandbox: TheSandbox, resident: AResident, after: Position = 0, limit: PageSize = 10
) -> JobPage:
    return JobPage(items=sandbox.jobs.list_ended_after(resident, after, limit))


@routes.get("/v1/jobs")
async def list_jobs(sandbox: TheSandbox, caller: AWriter) -> JobPage:
    return JobPage(items=sandbox.jobs.list_live(caller))


@routes.put("/v1/jobs/{job}/lasting")
async def keep_job(sandbox: TheSandbox, resident: AResident, job: str, origin: RequestOrigin) -> Job:
    return await sandbox.job_control.keep(resident, job, origin)


@routes.delete("/v1/jobs/{job}")
async def stop_job(sandbox: TheSandbox, caller: AWriter, job: str) -> Job:
    return await sandbox.job_control.stop(caller, job)


@routes.post("/v1/gifts", dependencies=[allow_only("operator")], **limit_body(MAX_BUNDLE_BODY_BYTES))
async def give(sandbox: TheSandbox, gift: NewGift) -> HomePath:
    return HomePath(path=await sandbox.transfers.give(gift))


@routes.delete("/v1/residents/{key}/jobs", status_code=204, dependencies=[allow_only("service")])
async def interrupt(sandbox: TheSandbox, key: str) -> None:
    await sandbox.interrupt(key)


@routes.get("/v1/resources")
async def resources(sandbox: TheSandbox, resident: AResident) -> Resources:
    return await sandbox.resources(resident)


@routes.get("/v1/fullness", dependencies=[ONLOOKERS])
async def fullness(sandbox: TheSandbox) -> Fullness:
    return sandbox.fullness()


@routes.put("/v1/settings", status_code=204, dependencies=[allow_only("service")])
async def configure(sandbox: TheSandbox, settings: SandboxSettings) -> None:
    sandbox.configure(settings)


def create_app(sandbox: Sandbox) -> FastAPI:
    return create_service_app(
        "sandbox",
        sandbox.context.directory,
        [routes, training_routes, verify_routes],
        sandbox,
        refusals=sandbox.jobs.refusals,
    )
