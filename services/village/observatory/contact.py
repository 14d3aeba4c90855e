"""The contact form, which takes a visitor's message to the inbox."""

import base64
import hmac
from contextlib import suppress

from fastapi import Response
from fastapi.responses import JSONResponse, RedirectResponse

from village.commons.schemas.notices import NewMessage
from village.contracts.events import digest
from village.core.errors import Refused, TooLarge, Unauthorized, Unavailable, VillageError
from village.observatory.error_pages import explain
from village.observatory.forms import identify_sending
from village.observatory.middleware import refuse_foreign
from village.observatory.site import AVisit, SiteVisit
from village.runtime.app import client_address, create_router, limit_body, make_error_headers
from village.settings.briefs import ObservatoryBrief
from village.settings.groups import MAX_VISITOR_CHARS
from village.text.plain import encodable, one_line, printable

routes = create_router()
REALM = 'Basic realm="AI Village", charset="UTF-8"'
_BODY_BYTES = 12 * MAX_VISITOR_CHARS + 4096  # a character is up to four bytes, each spelled as %XX
_NAME_CHARS = 80
_ADDRESSES_AT_ONCE = 5
_ANYONE = "anyone"


def _has_login(header: str, login_digest: str) -> bool:
    with suppress(ValueError):
        return hmac.compare_digest(digest(base64.b64decode(header.partition(" ")[2]).decode()), login_digest)
    return False


async def check_may_write(visit: SiteVisit, brief: ObservatoryBrief) -> str:
    """Checks that a request may write to the village, and returns the login's digest."""
    refuse_foreign(visit.request)
    if not brief.login_digest:
        raise Unavailable("The contact form is closed. The operator opens it by choosing a login and a password.")
    header = visit.request.headers.get("Authorization", "")
    is_sent = header.lower().startswith("basic ")
    if not (is_sent and await visit.site.access.count_attempt(visit.request, _has_login(header, brief.login_digest))):
        raise Unauthorized("Writing to the village takes a login and a password, which its operator can give you.")
    return brief.login_digest


def _build_message(text: str, name: str, brief: ObservatoryBrief) -> NewMessage:
    if not text:
        raise Refused("There is no message. Send it as the form field `message`.")
    if len(text) > brief.webui_max_message_chars:
        raise TooLarge(f"That has {len(text):,} characters. Shorten it to {brief.webui_max_message_chars:,}.")
    if len(name) > _NAME_CHARS:
        raise TooLarge(f"Shorten the name to {_NAME_CHARS} characters.")
    return NewMessage(message=text, name=name)


@routes.get("/contact")
async def form(visit: AVisit, done: bool = False) -> Response:
    return visit.render("contact", brief=visit.site.briefing.read(), done=done, problem="", message="", name="")


@routes.post("/contact", **limit_body(_BODY_BYTES))
async def receive(visit: AVisit) -> Response:
    """Takes a visitor's `message` and optional `name` as form fields. It needs the contact form's login."""
    site = visit.site
    brief = site.briefing.read()
    address = client_address(visit.request)
    async with visit.request.form(max_files=0, max_fields=10) as fields:
        text = printable(encodable(str(fields.get("message", "")))).strip()
        name = printable(encodable(str(fields.get("name", "")))).strip()
        origin = identify_sending(fields)
    try:
        await check_may_write(visit, brief)
        message = _build_message(text, one_line(name), brief)
        if origin not in site.counted_letters:
            site.sent_letters.check(address, brief.webui_messages_per_hour)
            site.sent_letters.check(_ANYONE, brief.webui_messages_per_hour * _ADDRESSES_AT_ONCE)
            for sender in (address, _ANYONE):
                site.sent_letters.count(sender)
            site.counted_letters.add(origin)
        letter = await site.sources.inbox.send_letter(message, origin)
    except VillageError as error:
        problem = explain(error) if brief.login_digest else str(error)
        answer: Response = JSONResponse({"detail": problem}, error.status)
        if visit.wants_a_page:
            answer = visit.render(
                "contact", code=error.status, brief=brief, done=False, problem=problem, message=text, name=name
            )
        answer.headers.update(make_error_headers(error, REALM))
        return answer
    if visit.wants_a_page:
        return RedirectResponse("/contact?done=1", 303)
    return JSONResponse({"letter": letter.id}, 201)
