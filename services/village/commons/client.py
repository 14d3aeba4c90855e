from collections.abc import AsyncIterator, Sequence

from village.commons.schemas import BoardView, Delivery, Event, EventPage, Head, NewPost, Post, Receipt
from village.core.client import Origin, ServiceClient
from village.core.events import Draft, Numbered

PAGE = 500


class CommonsClient(ServiceClient):
    async def post(self, new: NewPost, origin: Origin | None = None) -> Post:
        return Post.model_validate_json(await self._call("POST", "/v1/board", new, origin=origin))

    async def board(
        self,
        *,
        after: int = 0,
        limit: int = 50,
        own: bool = True,
        read_up_to: int | None = None,
        unread_limit: int = 50,
    ) -> BoardView:
        query = {"after": after, "limit": limit, "own": own, "read_up_to": read_up_to, "unread_limit": unread_limit}
        return BoardView.model_validate_json(await self._call("GET", "/v1/board", query=query))

    async def events(self, after: int = 0, kinds: Sequence[str] = (), wait: float = 0) -> list[Event]:
        query = {"after": after, "limit": PAGE, "kind": list(kinds), "wait": wait}
        return EventPage.model_validate_json(await self._call("GET", "/v1/events", query=query)).items

    async def head(self) -> Head:
        return Head.model_validate_json(await self._call("GET", "/v1/head"))

    async def deliver(self, entries: list[Numbered]) -> int:
        return Receipt.model_validate_json(await self._call("POST", "/v1/events", Delivery(entries=entries))).received

    async def scan(self, *kinds: str) -> AsyncIterator[Draft]:
        after = 0
        while events := await self.events(after, kinds):
            for event in events:
                yield event
            if len(events) < PAGE:
                return
            after = events[-1].seq
