"""The form for a viewer's daily whisper in a scenario.

Like a letter, it takes the contact login and goes to the inbox.
"""

import hmac

from fastapi import Response
from fastapi.responses import JSONResponse, RedirectResponse

from village.commons.schemas.notices import MAX_WHISPER_CHARS, NewWhisper
from village.contracts.ids import find_resident
from village.core.errors import Refused, TooLarge, VillageError
from village.observatory.contact import REALM, check_may_write
from village.observatory.error_pages import explain
from village.observatory.forms import identify_sending
from village.observatory.site import AVisit, SiteVisit
from village.runner.schemas.scenario import ScenarioStatus
from village.runtime.app import client_address, create_router, limit_body, make_error_headers
from village.text.plain import encodable, one_line

routes = create_router()
_BODY_BYTES = 16 * 2**10


def list_hearers(scenario: ScenarioStatus) -> list[str]:
    """Returns the ids of the characters who can hear a whisper now."""
    is_open = scenario.takes_whispers and scenario.last and not scenario.last.is_over
    return [character.id for character in scenario.scene.characters if character.state != "gone"] if is_open else []


def _make_pseudonym(visit: SiteVisit, secret: str) -> str:
    """Returns a pseudonym that is the same for one address on one day, so that the record holds no address."""
    marked = f"{visit.site.clock.now().date()} {client_address(visit.request)}"
    return hmac.digest(secret.encode(), marked.encode(), "sha256")[:12].hex()


def _build_whisper(scenario: ScenarioStatus, to: str, text: str, viewer: str) -> NewWhisper:
    if not (hearer := find_resident(to, list_hearers(scenario))):
        raise Refused("Nobody of that name can hear a whisper. Send a living villager's as the form field `to`.")
    if not text:
        raise Refused("There is no whisper. Send it as the form field `message`.")
    if len(text) > MAX_WHISPER_CHARS:
        raise TooLarge(f"That has {len(text):,} characters. Shorten it to {MAX_WHISPER_CHARS}.")
    return NewWhisper(to=hearer, message=text, viewer=viewer)


def _render_form(visit: SiteVisit, scenario: ScenarioStatus, code: int = 200, **values: object) -> Response:
    is_open = bool(visit.site.briefing.read().login_digest)
    shown = {"hearers": list_hearers(scenario), "is_open": is_open, "limit": MAX_WHISPER_CHARS}
    return visit.render("whisper", code=code, **shown | {"done": False, "problem": "", "message": ""} | values)


@routes.get("/whisper")
async def form(visit: AVisit, to: str = "", done: bool = False) -> Response:
    return _render_form(visit, await visit.runner.scenario(), to=to, done=done)


@routes.post("/whisper", **limit_body(_BODY_BYTES))
async def receive(visit: AVisit) -> Response:
    """Takes a `message` for the resident `to` of a scenario, as form fields. It needs the contact form's login."""
    async with visit.request.form(max_files=0, max_fields=10) as fields:
        to = one_line(encodable(str(fields.get("to", ""))))
        text = one_line(encodable(str(fields.get("message", ""))))
        origin = identify_sending(fields)
    try:
        viewer = _make_pseudonym(visit, await check_may_write(visit, visit.site.briefing.read()))
        whisper = _build_whisper(await visit.runner.scenario(), to, text, viewer)
        status = await visit.runner.status(whisper.to)
        # The whisper would wait for as long as the pause, while the world goes on.
        if status.residents[0].paused and not status.paused:
            raise Refused("That villager is paused, and would not hear it. Choose another.")
        letter = await visit.site.sources.inbox.whisper(whisper, origin)
    except VillageError as error:
        problem = explain(error) if visit.site.briefing.read().login_digest else str(error)
        answer: Response = JSONResponse({"detail": problem}, error.status)
        if visit.wants_a_page:
            answer = _render_form(
                visit, await visit.runner.scenario(), error.status, to=to, problem=problem, message=text
            )
        answer.headers.update(make_error_headers(error, REALM))
        return answer
    return RedirectResponse("/whisper?done=1", 303) if visit.wants_a_page else JSONResponse({"letter": letter.id}, 201)
