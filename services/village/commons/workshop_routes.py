"""The routes for programs and commissions. Only the runner, which sees code run, can say how that went."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Query
from pydantic import BaseModel

from village.commons import artifacts, commissions, programs, twins
from village.commons.item_routes import TheCommons, TheOperator
from village.commons.item_store import ItemWriter
from village.commons.schemas.agenda import ItemPage
from village.commons.schemas.artifacts import Artifact, NewVerification
from village.commons.schemas.tasks import NewCommission, Task
from village.commons.schemas.workshop import (
    Brief,
    BuildRequest,
    HiddenInputs,
    KnownPrograms,
    NewProgram,
    NewTwin,
    RunnerReport,
    SimilarRequest,
    TwinRequest,
)
from village.commons.service import Commons
from village.contracts.programs import MAX_CASES_BYTES
from village.core.errors import Forbidden, NotFound
from village.runtime.app import PageSize, RequestOrigin, allow_only, create_router, limit_body
from village.runtime.client import Origin
from village.runtime.tokens import Caller

Answer = TypeVar("Answer", bound=BaseModel)
Report = TypeVar("Report", bound=RunnerReport | NewVerification)
AService = Annotated[Caller, allow_only("service")]
# JSON may spell one byte as six.
_LARGE_BODY = limit_body(8 * MAX_CASES_BYTES)

workshop_routes = create_router(prefix="/v1")


def _check_is_runner(service: Caller) -> None:
    if service.id != "runner":
        raise Forbidden("Only the runner may do that.")


async def _change_as_resident(
    commons: Commons,
    service: Caller,
    origin: Origin,
    report: Report,
    answer_type: type[Answer],
    work: Callable[[ItemWriter, Report], Answer],
) -> Answer:
    """Makes a change in the name of the resident whom the runner's report names. A retry gets the first answer."""
    _check_is_runner(service)
    resident = commons.context.directory.find(report.resident)
    if resident is None or resident.kind != "resident":
        raise NotFound("Name the resident whose turn it is.")
    request = type(report).__name__
    return await commons.items.change(resident, origin, request, answer_type, lambda writer: work(writer, report))


@workshop_routes.post("/artifacts/{artifact}/verifications")
async def record_verification(
    commons: TheCommons, service: AService, artifact: str, new: NewVerification, origin: RequestOrigin
) -> Artifact:
    """Records how an artifact's check went, and gives the verdict. Only the runner may call it."""

    def record(writer: ItemWriter, verification: NewVerification) -> Artifact:
        return artifacts.record_verification(writer, artifact, verification)

    return await _change_as_resident(commons, service, origin, new, Artifact, record)


@workshop_routes.post("/builds")
async def begin_build(commons: TheCommons, service: AService, new: BuildRequest, origin: RequestOrigin) -> Brief:
    """Returns what a build starts from, such as its parent and its task. Only the runner may call it."""
    return await _change_as_resident(commons, service, origin, new, Brief, programs.begin_build)


@workshop_routes.post("/builds/similar")
async def list_similar(
    commons: TheCommons, service: AService, new: SimilarRequest, origin: RequestOrigin
) -> KnownPrograms:
    """Lists the programs that a new program may be a copy of. Only the runner may call it.

    The answer is stored, so that a build which is retried after a crash does not find its own program.
    """
    return await _change_as_resident(commons, service, origin, new, KnownPrograms, programs.list_similar)


@workshop_routes.post("/programs", **_LARGE_BODY)
async def register_program(commons: TheCommons, service: AService, new: NewProgram, origin: RequestOrigin) -> Artifact:
    """Stores a newly built program as an artifact. Only the runner may call it."""
    return await _change_as_resident(commons, service, origin, new, Artifact, programs.register)


@workshop_routes.get("/programs", dependencies=[allow_only("resident", "operator", "observer")])
async def list_verified_programs(
    commons: TheCommons, query: Annotated[str, Query(max_length=400)] = "", limit: PageSize = 10
) -> ItemPage[Artifact]:
    """Lists verified programs. Those that match `query` best come first, and otherwise the newest."""
    verified = f"state = 'verified' AND {programs.PROGRAM}"
    return ItemPage(items=await commons.items.read(lambda reader: artifacts.rank(reader, query, verified, limit)))


@workshop_routes.post("/twins/briefs")
async def begin_twin(commons: TheCommons, service: AService, new: TwinRequest, origin: RequestOrigin) -> Brief:
    """Returns what a resident needs to write a program's twin. Only the runner may call it."""
    return await _change_as_resident(commons, service, origin, new, Brief, twins.begin_twin)


@workshop_routes.post("/twins", **_LARGE_BODY)
async def record_twin(commons: TheCommons, service: AService, new: NewTwin, origin: RequestOrigin) -> Artifact:
    """Records a twin and its outputs, and gives the verdict on the program. Only the runner may call it."""
    return await _change_as_resident(commons, service, origin, new, Artifact, twins.record_twin)


@workshop_routes.post("/commissions", status_code=201, **_LARGE_BODY)
async def add_commission(commons: TheCommons, operator: TheOperator, new: NewCommission, origin: RequestOrigin) -> Task:
    """Adds a task from the operator, with any test cases."""

    def add(writer: ItemWriter) -> Task:
        return commissions.add(writer, new, commons.context.entropy.salt(writer.next_id(Task)))

    return await commons.items.change(operator, origin, repr(new), Task, add)


@workshop_routes.delete("/tasks/{task}")
async def drop_task(commons: TheCommons, operator: TheOperator, task: str, origin: RequestOrigin) -> Task:
    """Closes a task that is not verified."""
    return await commons.items.change(operator, origin, task, Task, lambda writer: commissions.drop(writer, task))


@workshop_routes.get("/tasks/{task}/inputs")
async def list_hidden_inputs(commons: TheCommons, service: AService, task: str) -> HiddenInputs:
    """Returns the inputs of a task's test cases, without their outputs. Only the runner may call it."""
    _check_is_runner(service)
    return await commons.items.read(lambda reader: commissions.list_hidden_inputs(reader, task))
