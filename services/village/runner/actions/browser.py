"""A resident's browser. Only the numbers of the outline that it was last shown are offered."""

from dataclasses import dataclass

from village.core.errors import Refused
from village.core.events import digest
from village.core.text import estimate_tokens, one_line, shorten
from village.runner.plugins import Deed, Interrupted, Offer, Rules, View, offer
from village.runner.state import ShownPage
from village.sandbox.client import SandboxClient
from village.sandbox.schemas.browser import (
    AnyBrowserOperation,
    Back,
    Click,
    ClickAt,
    Line,
    Look,
    Open,
    Page,
    Scroll,
    Type,
)

_LEAST_TEXT_CHARS, _URL_CHARS = 30, 200
_LOST = ("hung", "crashed", "interrupted")


def _text_of(lines: list[Line], limit: int) -> str:
    return "\n".join(f"[{one.element}] {one.text}" if one.element else shorten(one.text, limit) for one in lines)


def fitted(lines: list[Line], room: int) -> tuple[list[Line], str]:
    """Long texts give way first, and then the last lines."""
    limit = room
    while len(text := _text_of(lines, limit)) > room or estimate_tokens(text) > room // 2:
        if limit > _LEAST_TEXT_CHARS:
            limit = limit * 3 // 4
        else:
            lines = lines[:-1]
    return lines, text


@dataclass
class BrowserFamily:
    rules: Rules
    sandbox: SandboxClient
    actions = (Open, Click, Type, ClickAt, Scroll, Back, Look)

    async def offers(self, view: View) -> list[Offer]:
        attention, facts = view.attention, view.resident.facts
        if attention.is_new("place", "browser"):
            return []
        if not (page := attention.page) or page.turn < attention.began:
            return [Offer(Open), *([Offer(Look)] if page else [])]
        offers = [*offer(Click, element=page.clickable), *offer(Type, element=page.fields)]
        offers += [Offer(ClickAt)] if facts and facts.can_see and page.screenshot else []
        offers += [*offer(Scroll, direction=list(page.directions)), *([Offer(Back)] if page.has_history else [])]
        return [*offers, Offer(Open), Offer(Look, is_listed=page.turn < view.resident.state.turns)]

    async def perform(self, action: AnyBrowserOperation, deed: Deed) -> str:
        say, before = self.rules.wording.say, deed.attention.page
        visit = await self.sandbox.acting_as(deed.resident.token).browse(action, deed.origin)
        trouble = say("browser_problem", problem=visit.problem, detail=one_line(visit.detail)) if visit.problem else ""
        if not visit.page:
            stays = before and visit.problem in ("crashed", "interrupted")
            deed.attention.page = ShownPage(turn=-1) if stays else None  # only `look` leads back to it
            raise (Interrupted if visit.problem in _LOST else Refused)(trouble)
        text, shown = self._show(visit.page, deed)
        shown.screenshot = visit.screenshot
        if before and before.digest == shown.digest and isinstance(action, Click) and not trouble:
            shown.clickable = [one for one in before.clickable if one != action.element]  # or it is clicked for ever
            text = f"{say('page_unchanged')} {text}"
        deed.attention.page = shown
        if trouble:
            raise Refused(f"{trouble}\n{text}")
        return text

    def _show(self, page: Page, deed: Deed) -> tuple[str, ShownPage]:
        lines, body = fitted(page.lines, self.rules.room(deed.resident))
        directions = page.directions if len(lines) == len(page.lines) else sorted({*page.directions, "down"})
        heading = f"{one_line(page.title)} ({shorten(one_line(page.url), _URL_CHARS)})".strip()
        text = self.rules.wording.say("page", heading=heading, body=body, status=page.status, directions=directions)
        return text, ShownPage(
            turn=deed.resident.state.turns,
            digest=digest(text)[:16],
            clickable=[str(one.element) for one in lines if one.takes == "click"],
            fields=[str(one.element) for one in lines if one.takes == "text"],
            directions=directions,
            has_history=page.has_history,
        )
