"""Builds every tool, each with the scope that it needs."""

import asyncio
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from village.authority.client import AuthorityClient
from village.core.errors import Forbidden
from village.memory import schemas as memories
from village.memory.client import MemoryClient
from village.settings.groups import LookupSettings
from village.tools.exact import answers
from village.tools.judges import Judges
from village.tools.library.service import Library
from village.tools.research.service import Research
from village.tools.schemas import exact, library, research, view
from village.tools.schemas import judges as judging
from village.tools.tool import Tool, ignore_user
from village.tools.users import User
from village.tools.view import VillageReader


def build_calculator_tools() -> list[Tool]:
    pint_lock = asyncio.Lock()  # pint's registry is not safe in two threads

    async def convert(request: exact.UnitConvert, user: User) -> exact.ExactAnswer:
        async with pint_lock:
            return await asyncio.to_thread(answers.unit_convert, request)

    def inline(calculate: Callable[[Any], exact.ExactAnswer]) -> Any:
        """Wraps a calculation that is quick enough to need no thread."""

        async def run(request: Any, user: User) -> exact.ExactAnswer:
            return calculate(request)

        return run

    summarise = ignore_user(lambda request: asyncio.to_thread(answers.stats_summary, request))
    return [
        Tool(
            exact.Calc,
            exact.ExactAnswer,
            inline(answers.calc),
            about="Do exact arithmetic, as in (2**64 - 1) / 3 or sqrt(2).",
        ),
        Tool(
            exact.UnitConvert,
            exact.ExactAnswer,
            convert,
            about="Convert between units, such as GiB and MB, or degF and degC.",
        ),
        Tool(exact.SubnetInfo, exact.ExactAnswer, inline(answers.subnet_info)),
        Tool(exact.HashDigest, exact.ExactAnswer, inline(answers.hash_digest), about="Hash the UTF-8 bytes of a text."),
        Tool(
            exact.StatsSummary,
            exact.ExactAnswer,
            summarise,
            about="Give the count, sum, mean, median, range and deviation.",
        ),
    ]


def build_library_tools(service: Library, authority: AuthorityClient | None) -> list[Tool]:
    """Builds the Library's tools. Of the residents, only a steward may use those that write."""

    async def require_steward(user: User) -> None:
        if (
            user.kind == "resident"
            and authority
            and "steward" not in (await authority.held_capabilities(user.id))[0].capabilities
        ):
            raise Forbidden("Only a steward writes in the Library. Ask one to, or ask the King for that capability.")

    async def write(request: library.Write, user: User) -> library.Written:
        await require_steward(user)
        return await service.write(request, user)

    async def index(request: library.IndexLibrary, user: User) -> library.IndexReport:
        await require_steward(user)
        return await service.upkeep.run()

    def build_reader(request: type[BaseModel], result: type[BaseModel], work: Any, about: str = "") -> Tool:
        return Tool(request, result, ignore_user(work), "library:read", about)

    def build_writer(request: type[BaseModel], about: str = "", *, adds: bool = False) -> Tool:
        return Tool(request, library.Written, write, "library:write", about, "adds" if adds else "changes")

    return [
        build_reader(
            library.SearchLibrary,
            library.LibraryHits,
            service.search,
            "Search notes, documents and pictures: by words, by meaning and by front matter.",
        ),
        build_reader(
            library.ListLibrary,
            library.Entries,
            lambda request: asyncio.to_thread(service.reader.list_entries, request),
        ),
        build_reader(
            library.ReadNote,
            library.NoteText,
            service.reader.read,
            "Read a note, a section or block of one, a text file or a page of a PDF.",
        ),
        build_reader(library.RelatedNotes, library.Relatives, service.find_related),
        build_reader(library.ReadDaily, library.NoteText, service.read_daily),
        build_reader(library.ShowPicture, library.Picture, service.reader.render_picture),
        build_writer(library.WriteNote, "Write a Markdown note. To replace one, give the version that you read."),
        build_writer(
            library.EditNote, "Replace one piece of a note, and keep the rest. It needs the version that you read."
        ),
        build_writer(
            library.AppendToNote, "Add lines to the end of a note, which is made if it is missing.", adds=True
        ),
        build_writer(library.AppendToDaily, adds=True),
        build_writer(library.MoveNote, "Move or rename a note or an attachment. Links to it follow."),
        build_writer(library.DeleteNote, "Move a note or an attachment to .trash/."),
        Tool(library.IndexLibrary, library.IndexReport, index, "library:write", effect="adds"),
    ]


def build_research_tools(service: Research, settings: Callable[[], LookupSettings]) -> list[Tool]:
    def build_lookup(request: type[BaseModel], result: type[BaseModel], setting: str) -> Tool:
        return Tool(
            request, result, service.look_up, "research", is_outside=True, is_open=lambda: getattr(settings(), setting)
        )

    return [
        build_lookup(research.WikipediaSearch, research.Articles, "has_wikipedia"),
        build_lookup(research.WikipediaPage, research.Introduction, "has_wikipedia"),
        build_lookup(research.DatasetInfo, research.Dataset, "huggingface_enabled"),
    ]


def build_judge_tools(judges: Judges) -> list[Tool]:
    about = "Have a small model put a label on a text. The server's instructions list the kinds of question."
    return [
        Tool(judging.Classify, judging.Label, ignore_user(judges.classify), "judge", about, is_open=judges.list_offered)
    ]


def build_memory_tools(memory: MemoryClient, is_open: Callable[[], bool]) -> list[Tool]:
    """Builds the memory tools.

    A bearer token is passed on to the gateway. For a client that has signed in, this service vouches with its own.
    """

    def get_gateway(user: User) -> MemoryClient:
        if not is_open():
            raise Forbidden("The memory gateway is off. Set MEMORY_GATEWAY_ENABLED=true.")
        return memory.acting_as(user.token) if user.token else memory

    async def search(request: memories.MemorySearch, user: User) -> view.MemoryHits:
        return view.MemoryHits(items=await get_gateway(user).search(memories.Search(query=request.query), user.origin))

    async def find_related(request: memories.MemoryRelated, user: User) -> memories.Related:
        return await get_gateway(user).related(request.subject, user.origin)

    async def remember(request: memories.MemoryRemember, user: User) -> memories.Memory:
        return await get_gateway(user).remember(
            memories.NewMemory(content=request.content, scope=request.scope), user.origin
        )

    async def withdraw(request: memories.MemoryWithdraw, user: User) -> memories.Memory:
        return await get_gateway(user).withdraw(request.memory, user.origin)

    about = "Save a memory under this client's name. A shared one may be shown to residents."
    return [
        Tool(memories.MemorySearch, view.MemoryHits, search, "memory:read", is_open=is_open),
        Tool(memories.MemoryRelated, memories.Related, find_related, "memory:read", is_open=is_open),
        Tool(memories.MemoryRemember, memories.Memory, remember, "memory:write", about, "adds", is_open=is_open),
        Tool(memories.MemoryWithdraw, memories.Memory, withdraw, "memory:write", effect="changes", is_open=is_open),
    ]


def build_village_tools(village: VillageReader) -> list[Tool]:
    """Builds the tools that show the village to an outside client."""
    return [
        Tool(
            view.NoArguments,
            view.StatusView,
            ignore_user(village.read_status),
            "village:read",
            "List the residents, and what each is doing.",
            given_name="village_status",
        ),
        Tool(
            view.EventQuery,
            view.EventsView,
            ignore_user(village.read_events),
            "village:read",
            "Read the Board and the other public events, newest first.",
            given_name="village_events",
        ),
        Tool(
            view.WorkQuery,
            view.WorkView,
            ignore_user(village.read_work),
            "village:read",
            "List the newest tasks, artifacts, teams, proposals or signals.",
            given_name="village_work",
        ),
        Tool(
            view.MetricsViewQuery,
            view.MetricsView,
            ignore_user(village.read_metrics),
            "village:observe",
            "Count the residents' decisions, results and their cost.",
            given_name="village_metrics",
        ),
        Tool(
            view.FindingsQuery,
            view.FindingsView,
            ignore_user(village.read_findings),
            "village:observe",
            "List the loops, stalls and doubtful claims that were flagged.",
            given_name="village_findings",
        ),
    ]
