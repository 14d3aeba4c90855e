"""The routes by which the operator hides things from the public, and observers learn what is hidden."""

from village.commons import hiding
from village.commons.hidden import find_hidden
from village.commons.item_routes import TheCommons, TheOperator
from village.commons.schemas.hiding import Hidden, HidingAnswer, HidingRequest
from village.commons.schemas.notices import Signal
from village.runtime.app import ONLOOKERS, RequestOrigin, create_router

hiding_routes = create_router(prefix="/v1/hidden")


@hiding_routes.get("", dependencies=[ONLOOKERS])
async def read_hidden(commons: TheCommons) -> Hidden:
    """Lists what the operator has hidden from the public."""
    return await commons.items.read(lambda reader: find_hidden(reader.db))


@hiding_routes.post("")
async def hide(commons: TheCommons, operator: TheOperator, new: HidingRequest, origin: RequestOrigin) -> HidingAnswer:
    """Hides a post, a signal or an artifact from the public, or with `undo` makes it public again."""
    answer = await commons.items.change(
        operator, origin, repr(new), HidingAnswer, lambda writer: hiding.carry_out(writer, new)
    )
    signals = await commons.items.read(lambda reader: reader.select_by_id(Signal, [answer.item]), "operator")
    await commons.write_signals(signals)
    return answer
