"""The routes by which the operator signs in and out."""

import re

from fastapi import Response
from fastapi.responses import RedirectResponse

from village.observatory.access import SESSION_LIFETIME
from village.observatory.middleware import refuse_foreign
from village.observatory.site import AVisit
from village.runtime.app import create_router, limit_body

routes = create_router(include_in_schema=False)
_BODY_BYTES = 16 * 2**10
# A browser would take two slashes, or a backslash, for the start of another site's address.
_OWN_PAGE = re.compile(r"(?!/sign-)(?:/|(?:/[\w%-][\w%.-]*)+)(?:\?[!-~]{0,3000})?", re.ASCII)


def _choose_destination(wanted: str) -> str:
    """Returns where to go after signing in: the wanted page with its query if it is one of ours, and else home."""
    return wanted if _OWN_PAGE.fullmatch(wanted) else "/"


@routes.get("/sign-in")
async def form(visit: AVisit, then: str = "/") -> Response:
    return visit.render("sign_in", problem="", then=_choose_destination(then))


@routes.get("/signed-in")
async def is_signed_in(visit: AVisit) -> bool:
    """An open page asks this, to learn whether its session has ended."""
    return visit.sees_all


@routes.post("/sign-in", **limit_body(_BODY_BYTES))
async def sign_in(visit: AVisit) -> Response:
    request = visit.request
    access = visit.site.access
    refuse_foreign(request)
    async with request.form(max_files=0, max_fields=10) as fields:
        token = str(fields.get("token", ""))
        then = _choose_destination(str(fields.get("then", "")))
    if not access.is_onlooker(token):  # too long to guess, so a right one gets in whatever others have tried
        await access.count_attempt(request, is_right=False)
        return visit.render("sign_in", code=403, problem="That is not the operator's token.", then=then)
    answer = RedirectResponse(then, 303)
    is_secure = request.url.scheme == "https"
    seconds = int(SESSION_LIFETIME.total_seconds())
    answer.set_cookie(access.cookie, access.open_session(), seconds, secure=is_secure, httponly=True, samesite="strict")
    return answer


@routes.post("/sign-out")
async def sign_out(visit: AVisit) -> Response:
    refuse_foreign(visit.request)
    visit.site.access.close_session(visit.request)
    answer = RedirectResponse("/", 303)
    answer.delete_cookie(visit.site.access.cookie)
    return answer
