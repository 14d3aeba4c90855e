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
    """Runs a shell command as the calling resident, and waits for it. A slow command can continue in the background."""
    return await sandbox.run(resident, new, origin)


@routes.post("/v1/checks", **limit_body(MAX_BUNDLE_BODY_BYTES))
async def check(sandbox: TheSandbox, resident: AResident, new: NewCheck, origin: RequestOrigin) -> Job:
    """Runs an artifact's check on a copy of its files, in an empty home with no network."""
    return await sandbox.check(resident, new, origin)


@routes.post("/v1/bundles")
async def pack(sandbox: TheSandbox, resident: AResident, wanted: HomePath) -> Bundle:
    """Returns a file or a folder from the resident's home, so that it can be stored as an artifact."""
    return await sandbox.transfers.pack(resident, wanted.path)


@routes.post("/v1/copies", **limit_body(MAX_BUNDLE_BODY_BYTES))
async def unpack(sandbox: TheSandbox, resident: AResident, new: NewCopy) -> HomePath:
    """Copies an artifact's files into the resident's home."""
    return HomePath(path=await sandbox.transfers.unpack(resident, new))


@routes.post("/v1/texts")
async def read_text(sandbox: TheSandbox, resident: AResident, wanted: HomePath) -> HomeText:
    """Reads a text file that the resident means to rewrite, and refuses if it could not be written."""
    return await sandbox.transfers.read_text(resident, wanted.path)


@routes.put("/v1/texts", status_code=204)
async def write_text(sandbox: TheSandbox, resident: AResident, file: HomeText) -> None:
    """Writes a text file in the resident's home."""
    await sandbox.transfers.write_text(resident, file)


@routes.post("/v1/trials", **limit_body(MAX_TRIAL_BODY_BYTES))
async def try_program(sandbox: TheSandbox, resident: AResident, new: NewTrial, origin: RequestOrigin) -> Trial:
    """Runs a program on several inputs, in an empty home with no network, and returns its outputs."""
    return await sandbox.try_program(resident, new, origin)


@routes.put("/v1/programs/{name}", status_code=204, dependencies=[allow_only("service")])
async def publish(sandbox: TheSandbox, name: ProgramId, code: Code) -> None:
    """Installs a verified program, so that every resident's commands can call it."""
    await sandbox.publish(name, code)


@routes.post("/v1/visits")
async def browse(
    sandbox: TheSandbox,
    resident: AResident,
    operation: Annotated[AnyBrowserOperation, Body(discriminator="operation")],
    origin: RequestOrigin,
) -> BrowserVisit:
    """Carries out one operation in the resident's browser, and returns an outline of the page."""
    return await sandbox.browse(resident, operation, origin)


@routes.get("/v1/screenshots/{digest}", dependencies=[allow_only("service", "operator")], response_class=Response)
async def screenshot(sandbox: TheSandbox, digest: str) -> Response:
    """Returns a screenshot of a resident's browser as a JPEG, by its SHA-256."""
    return Response(sandbox.jobs.visits.read_screenshot(digest), media_type="image/jpeg")


@routes.get("/v1/jobs/ended")
async def ended_in_background(
    sandbox: TheSandbox, resident: AResident, after: Position = 0, limit: PageSize = 10
) -> JobPage:
    """Lists the resident's background jobs that have ended, in the order in which they ended."""
    return JobPage(items=sandbox.jobs.list_ended_after(resident, after, limit))


@routes.get("/v1/jobs")
async def list_jobs(sandbox: TheSandbox, caller: AWriter) -> JobPage:
    """Lists the running jobs: a resident's own, or for the operator those of all residents."""
    return JobPage(items=sandbox.jobs.list_live(caller))


@routes.put("/v1/jobs/{job}/lasting")
async def keep_job(sandbox: TheSandbox, resident: AResident, job: str, origin: RequestOrigin) -> Job:
    """Makes a background job a lasting job, which has no time limit and is restarted if it fails."""
    return await sandbox.job_control.keep(resident, job, origin)


@routes.delete("/v1/jobs/{job}")
async def stop_job(sandbox: TheSandbox, caller: AWriter, job: str) -> Job:
    """Stops a job. A resident may stop only its own."""
    return await sandbox.job_control.stop(caller, job)


@routes.post("/v1/gifts", dependencies=[allow_only("operator")], **limit_body(MAX_BUNDLE_BODY_BYTES))
async def give(sandbox: TheSandbox, gift: NewGift) -> HomePath:
    """Copies the operator's files into a resident's home or into /commons."""
    return HomePath(path=await sandbox.transfers.give(gift))


@routes.delete("/v1/residents/{key}/jobs", status_code=204, dependencies=[allow_only("service")])
async def interrupt(sandbox: TheSandbox, key: str) -> None:
    """Ends a resident's jobs and closes its browser. `key` is the resident's number, such as 02."""
    await sandbox.interrupt(key)


@routes.get("/v1/resources")
async def resources(sandbox: TheSandbox, resident: AResident) -> Resources:
    """Returns what the calling resident can use, such as free memory, disk space and GPUs."""
    return await sandbox.resources(resident)


@routes.get("/v1/fullness", dependencies=[ONLOOKERS])
async def fullness(sandbox: TheSandbox) -> Fullness:
    """Says which homes and shared folders have reached their disk limits."""
    return sandbox.fullness()


@routes.put("/v1/settings", status_code=204, dependencies=[allow_only("service")])
async def configure(sandbox: TheSandbox, settings: SandboxSettings) -> None:
    """Gives the service its current limits. The runner calls it."""
    sandbox.configure(settings)


def create_app(sandbox: Sandbox) -> FastAPI:
    return create_service_app(
        "sandbox",
        sandbox.context.directory,
        [routes, training_routes, verify_routes],
        sandbox,
        refusals=sandbox.jobs.refusals,
    )
