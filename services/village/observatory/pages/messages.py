"""The page on which the operator reads the residents' messages. It has no way to answer, only commands to copy."""

from typing import Literal

from fastapi import Response

from village.contracts.ids import OPERATOR
from village.observatory.site import TheOperator
from village.runtime.app import Position, create_router
from village.runtime.database import MAX_ROW_ID

routes = create_router(include_in_schema=False)
_PAGE = 30


@routes.get("/messages")
async def messages(visit: TheOperator, before: Position = MAX_ROW_ID, to: Literal["", "anyone"] = "") -> Response:
    board = await visit.commons.board(before=before, limit=_PAGE, to="" if to else OPERATOR, unread_limit=0)
    return visit.render(
        "messages",
        posts=board.posts[::-1],
        older=board.posts[0].id if board.skipped else None,
        to=to,
        residents=[member.id for member in visit.site.directory.residents() if not member.retired],
        hidden=await visit.commons.hidden(),
    )
