"""The app of the commons service, with its routes for the Board and the journal."""

from typing import Annotated

from fastapi import FastAPI, Query

from village.commons.federation_routes import gateway_routes, peer_routes
from village.commons.hiding_routes import hiding_routes
from village.commons.item_routes import TheCommons, artifact_routes, notice_routes, work_routes
from village.commons.model_routes import model_routes
from village.commons.schemas.board import BoardQuery, BoardView, NewPost, Post
from village.commons.schemas.journal import Delivery, DeliveryReceipt, EventPage, Head, Selection
from village.commons.service import Commons
from village.commons.showing_routes import showing_routes
from village.commons.workshop_routes import workshop_routes
from village.runtime.app import (
    AReader,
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
from village.runtime.tokens import Caller

MAX_DELIVERY_BYTES = 16 * 2**20
_NOT_RESIDENTS = allow_only("operator", "observer", "service")

routes = create_router()


@routes.post("/v1/board", status_code=201)
async def post(commons: TheCommons, author: AWriter, new: NewPost, origin: RequestOrigin) -> Post:
    """Posts a message on the Board, to everyone, to a room or to one recipient."""
    return await commons.board.post(author, new, origin)


@routes.get("/v1/board")
async def read_board(commons: TheCommons, reader: AReader, query: Annotated[BoardQuery, Query()]) -> BoardView:
    """Returns the posts on the Board that the caller may read."""
    return commons.board.view(reader, query)


@routes.get("/v1/events", dependencies=[_NOT_RESIDENTS])
async def read_events(
    commons: TheCommons,
    after: Position = 0,
    limit: PageSize = 100,
    kind: Annotated[list[str] | None, Query(max_length=50)] = None,
    wait: Annotated[float, Query(ge=0, le=60)] = 0,
) -> EventPage:
    """Lists the journal's events after the number `after`, oldest first.

    If there are none yet, it waits for up to `wait` seconds.
    """
    return EventPage(items=await commons.journal.wait_for_page(after, limit, kind or (), wait))


@routes.get("/v1/activity", dependencies=[_NOT_RESIDENTS])
async def select_events(commons: TheCommons, selection: Annotated[Selection, Query()]) -> EventPage:
    """Searches the journal, and lists the events that match, newest first."""
    return EventPage(items=await commons.journal.select(selection))


@routes.get("/v1/head", dependencies=[_NOT_RESIDENTS])
async def read_head(commons: TheCommons) -> Head:
    """Returns the number and the hash of the journal's newest event."""
    return commons.journal.head()


@routes.post("/v1/events", **limit_body(MAX_DELIVERY_BYTES))
async def receive_events(
    commons: TheCommons, service: Annotated[Caller, allow_only("service")], delivery: Delivery
) -> DeliveryReceipt:
    """Appends another service's events to the journal. An event that is sent twice is stored once."""
    return DeliveryReceipt(received=await commons.journal.receive(service.id, delivery.entries))


def create_app(commons: Commons) -> FastAPI:
    return create_service_app(
        "commons",
        commons.context.directory,
        [
            routes,
            work_routes,
            artifact_routes,
            workshop_routes,
            model_routes,
            notice_routes,
            hiding_routes,
            showing_routes,
            peer_routes,
            gateway_routes,
            verify_routes,
        ],
        commons,
        refusals=commons.refusals,
    )
