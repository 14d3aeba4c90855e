"""Looks up what Hugging Face says of one dataset. None of its content is asked for."""

import re

import httpx
from pydantic import BaseModel, Field

from village import __version__
from village.core.errors import NotFound, Refused
from village.settings.groups import LookupSettings
from village.text.plain import one_line, shorten
from village.tools.research.requests import fetch, parse_answer
from village.tools.schemas.research import Dataset, DatasetInfo

NAME = "Hugging Face"
_SITE = "https://huggingface.co/datasets/"
_ID_PART = "[A-Za-z0-9_][A-Za-z0-9_.-]{0,95}"
_ID = f"(?:{_ID_PART}/)?{_ID_PART}"
_MOST_FILES = 100


class _Card(BaseModel):
    license: str | list[str] | None = None


class _File(BaseModel):
    rfilename: str


class _Answer(BaseModel):
    id: str = Field(pattern=f"^{_ID}$")
    sha: str | None = None
    gated: bool | str | None = None
    downloads: int | None = None
    tags: list[str] | None = None
    card: _Card | None = Field(None, alias="cardData")
    siblings: list[_File] | None = None


def parse_name(typed: str) -> str:
    """Returns the dataset's owner/name, given that or the address of its page."""
    name = typed.strip().removeprefix(_SITE).rstrip("/")
    if not re.fullmatch(_ID, name, re.ASCII):
        raise Refused("That is no dataset's name. Write it as owner/name.")
    return name


async def fetch_dataset(http: httpx.AsyncClient, settings: LookupSettings, request: DatasetInfo) -> Dataset:
    async def get(name: str) -> httpx.Response:
        headers = {"User-Agent": f"ai-village/{__version__}"}
        return await fetch(http, NAME, http.build_request("GET", f"/api/datasets/{name}", headers=headers))

    answer = await get(parse_name(request.dataset))
    if renamed := re.search(f"/api/datasets/({_ID})$", answer.headers.get("Location", ""), re.ASCII):
        answer = await get(renamed[1])  # only the name is taken, so it cannot lead to another host
    if answer.status_code in (401, 404):
        raise NotFound(f"{NAME} has no public dataset of that name. Check its owner and its spelling.")
    info = parse_answer(_Answer, NAME, answer)
    stated = (info.card and info.card.license) or []
    tagged = [tag.removeprefix("license:") for tag in info.tags or () if tag.startswith("license:")]
    files = [shorten(one_line(file.rfilename), 200) for file in (info.siblings or ())[:_MOST_FILES]]
    return Dataset(
        source=_SITE + info.id,
        id=info.id,
        revision=info.sha and shorten(one_line(info.sha), 64),
        licences=[
            shorten(one_line(licence), 80)
            for licence in ([stated] if isinstance(stated, str) else stated or tagged)[:10]
        ],
        downloads=info.downloads,
        gated=None if info.gated is None else bool(info.gated),
        files=files,
        more_files=len(info.siblings or ()) - len(files),
    )
