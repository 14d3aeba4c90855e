"""The tables and columns of an export. The dataset card and docs/reference/export-schema.md are written from them."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

# Secrets are masked in `text` and `json`, which is text too.
Kind = Literal["int", "float", "bool", "name", "text", "json"]


@dataclass(frozen=True)
class Column:
    """A column of an exported table. `sql` is the expression that selects it, if that is not just its name."""

    name: str
    kind: Kind
    about: str
    sql: str = ""
    is_private: bool = False


@dataclass(frozen=True)
class Table:
    """An exported table, and where its rows come from in a service's database."""

    name: str
    about: str
    service: str
    source: str
    """The query's SQL after FROM, in which `:private` says which view is written, and `:hidden` what it lacks."""
    columns: tuple[Column, ...]
    is_private: bool = False

    def list_columns(self, private: bool) -> list[Column]:
        return [column for column in self.columns if private or not column.is_private]


_SHOWN_ARTIFACTS = "kind = 'artifact' AND 'A' || number NOT IN (SELECT value FROM json_each(:hidden))"
_private_column = partial(Column, is_private=True)
_RESIDENT = Column("resident", "name", "Whose it is, by its latest id.", "id_of(resident)")
_CALL = (
    Column("model", "text", "The model that was asked."),
    Column("waited_seconds", "float", "In the lane's queue."),
    Column("seconds", "float", "On the lane."),
    Column("reading_seconds", "float", "Of those, on the prompt, if the lane says."),
    Column("prompt_tokens", "int", "By the lane's count."),
    Column("reply_tokens", "int", "By the lane's count."),
    _private_column("error", "text", "What went wrong with the call."),
)

EVENTS = Table(
    "events",
    "The journal.",
    "commons",
    "events ORDER BY seq",
    (
        Column("seq", "int", "Its place, from 1."),
        Column("v", "int", "The version of its form."),
        Column("at", "name", "In UTC. Under `rounds`, the logical clock."),
        Column("kind", "name", "Such as `board.posted`."),
        Column("actor", "name", "Who did it."),
        Column("cause", "name", "Such as `turn:12`."),
        Column("visibility", "name", "`public` or `private`."),
        Column("data", "json", "What its kind has. In the public view, null if it is private or hidden."),
        Column("redacted", "bool", "Something was left out or masked, so only its digest can be checked."),
        Column("digest", "name", "The SHA-256 of the whole event."),
        Column("prev", "name", "The hash of the event before."),
        Column("hash", "name", "`sha256(prev + digest)`."),
    ),
)
TABLES = (
    EVENTS,
    Table(
        "turns",
        "Every finished turn.",
        "runner",
        "turns JOIN calls ON turn = turns.id WHERE outcome IS NOT NULL ORDER BY turns.id",
        (
            Column("id", "int", "As in an event's `cause`.", "turns.id"),
            Column("resident", "name", "Its id at the time.", "resident_id"),
            Column("at", "name", "When it was decided.", "turns.at"),
            Column("episode", "int", "A prompt is its episode's opening, and its observations and replies so far."),
            Column("round", "int", "Null under `free`."),
            Column("action_name", "name", "Null if the reply had none.", "action ->> 'action'"),
            Column("operation", "name", "If one was carried out.", "iif(outcome = 'ok', action ->> 'operation', NULL)"),
            Column("outcome", "name", "`ok`, `refused`, `invalid`, `lane_error` or `interrupted`."),
            Column("failure", "name", "Why there was no action."),
            *_CALL,
            _private_column("observation", "text", "What the turn added to the prompt."),
            _private_column("action", "json", "The reply's whole object."),
            _private_column("reply", "json", "The reply as later prompts show it."),
            _private_column("rejected", "text", "The start of a reply that could not be used."),
            _private_column("result", "text", "What the resident was told of it."),
            _private_column("screenshot", "name", "The SHA-256 of what its browser then showed."),
        ),
    ),
    Table(
        "memories",
        "Shared memories, and in the private view all.",
        "memory",
        "records WHERE :private OR audience = 'shared' ORDER BY id",
        (
            Column("id", "name", "Such as `M12`.", "'M' || id"),
            Column("resident", "name", "Who saved it, by its latest id.", "id_of(owner)"),
            Column("at", "name", "When.", "created_at"),
            Column("scope", "name", "`shared` or `private`.", "iif(audience = 'shared', 'shared', 'private')"),
            Column("content", "text", "A claim, which need not be true."),
            Column("standing", "name", "`observed`, `interpreted`, `reported`, `supposed` or `imported`."),
            Column("state", "name", "`current`, or how it has been revised."),
            Column("hedged", "bool", "Its words show doubt."),
            _private_column("cites", "name", "The turn, post or memory that it rests on."),
            _private_column("command", "text", "The command or expression of the result that it rests on."),
            _private_column("output", "text", "The lines of that result which it quotes or interprets."),
            _private_column("answers", "name", "The memory that it corrects or disputes.", "'M' || answers"),
            _private_column("repeats", "name", "The memory that it restates.", "'M' || repeats"),
            _private_column("kind", "text", "Its writer's label."),
            _private_column("metadata", "json", "Its writer's."),
        ),
    ),
    Table(
        "artifacts",
        "Every artifact as it stands. The public view has nothing of a hidden one, here or in other tables.",
        "commons",
        f"items WHERE {_SHOWN_ARTIFACTS} ORDER BY number",
        (
            Column("id", "name", "Such as `A7`.", "'A' || number"),
            Column("author", "name", "By its latest id.", "id_of(body ->> 'author')"),
            Column("form", "name", "`program`, `file`, `folder`, `skill` or `model`.", "body ->> 'form'"),
            Column("purpose", "text", "In its author's words.", "body ->> 'purpose'"),
            Column("state", "name", "Its latest verdict, `unverified` or `retired`."),
            Column(
                "basis",
                "name",
                "`twin`, `cases`, `score`, `check`, `evaluation` or `emptied`, if it is verified.",
                "body ->> 'basis'",
            ),
            Column("parent", "name", "What it was made from.", "body ->> 'parent'"),
            Column("family", "name", "Programs of one family count once.", "body ->> 'family'"),
            Column("relies_on", "json", "The programs that it was shown to need.", "body -> 'relies_on'"),
            Column("task", "name", "The task that it was built for.", "body ->> 'task'"),
            Column("score", "float", "Its score, if that task is a scored one.", "body ->> 'score'"),
            Column("training", "json", "How the nursery trained and evaluated it, if it did.", "body -> 'training'"),
        ),
    ),
    Table(
        "weights",
        "The files of the models in the weights store. The private view has those of live models in `weights/`.",
        "commons",
        f"items JOIN json_each(body, '$.weights') AS file WHERE {_SHOWN_ARTIFACTS} ORDER BY number",
        (
            Column("artifact", "name", "Such as `A7`.", "'A' || number"),
            Column("path", "text", "Inside it.", "file.value ->> 'path'"),
            Column("sha256", "name", "Of the file, which is also its name there.", "file.value ->> 'digest'"),
            Column("size", "int", "In bytes.", "file.value ->> 'size'"),
        ),
    ),
    Table(
        "work_calls",
        "What it cost to write each program and each twin. A turn is the `cause` of its artifact's event.",
        "runner",
        "asides JOIN calls ON id = call WHERE purpose IN ('build', 'twin', 'inputs') ORDER BY id",
        (
            Column("id", "int", "The call's."),
            _RESIDENT,
            Column("turn", "int", "The turn whose action made it.", "CAST(substr(request_key, 6) AS INTEGER)"),
            Column("purpose", "name", "`build`, `twin` or `inputs`."),
            *_CALL,
        ),
    ),
    Table(
        "files",
        "The files of every artifact, apart from those in `weights`.",
        "commons",
        f"""items JOIN blobs AS listing ON listing.digest = body ->> 'digest'
            JOIN json_each(CAST(listing.content AS TEXT)) AS entry JOIN blobs AS file ON file.digest = entry.value ->> 2
            WHERE {_SHOWN_ARTIFACTS} ORDER BY number""",
        (
            Column("artifact", "name", "Such as `A7`.", "'A' || number"),
            Column("path", "text", "Inside it.", "entry.value ->> 0"),
            Column("sha256", "name", "Of the file as it was registered.", "file.digest"),
            Column("size", "int", "In bytes.", "length(file.content)"),
            Column("text", "text", "Null for a binary file.", "as_text(file.content)"),
        ),
    ),
    Table(
        "episodes",
        "What each prompt opens with.",
        "runner",
        "episodes JOIN texts ON texts.id = opening ORDER BY episodes.id",
        (Column("id", "int", "As in a turn.", "episodes.id"), _RESIDENT, Column("opening", "text", "", "text")),
        is_private=True,
    ),
    Table(
        "asides",
        "Calls to a lane that were no decisions.",
        "runner",
        "asides JOIN calls ON id = call ORDER BY id",
        (
            Column("id", "int", "The call's."),
            _RESIDENT,
            Column("at", "name", ""),
            Column("purpose", "name", "`consolidation`, `rewrite`, `history`, or that of a work call."),
            Column("follows", "int", "The turn whose prompt came before the question."),
            Column("question", "text", ""),
            Column("reply", "text", ""),
            *_CALL,
        ),
        is_private=True,
    ),
    Table(
        "notes",
        "Every version of each private note.",
        "runner",
        "notes ORDER BY id",
        (Column("id", "int", "As in `note.written`."), _RESIDENT, Column("content", "text", "")),
        is_private=True,
    ),
    Table(
        "digests",
        "Every version of each digest.",
        "runner",
        "digests ORDER BY id",
        (
            Column("id", "int", "As in `digest.written`."),
            _RESIDENT,
            Column("at", "name", ""),
            Column("body", "json", "Its lines and sources."),
        ),
        is_private=True,
    ),
    Table(
        "jobs",
        "Every command.",
        "sandbox",
        "jobs ORDER BY id",
        (
            Column("id", "name", "As in `job.started`.", "'J' || id"),
            Column("resident", "name", "By its latest id.", "id_of(owner)"),
            Column("at", "name", "When it started.", "started_at"),
            Column("cause", "name", ""),
            Column("place", "name", ""),
            Column("command", "text", ""),
            Column("state", "name", ""),
            Column("exit_code", "int", ""),
            Column("head", "text", "The start of its output."),
            Column("cut", "int", "Bytes that were not kept."),
            Column("tail", "text", "The end of it, if it was long."),
        ),
        is_private=True,
    ),
    Table(
        "visits",
        "Every browser operation.",
        "sandbox",
        "visits WHERE answer IS NOT NULL ORDER BY id",
        (
            Column("id", "int", "As in `browser.used`."),
            Column("resident", "name", "By its latest id.", "id_of(owner)"),
            Column("cause", "name", ""),
            Column("request", "json", "The operation."),
            Column("answer", "json", "The page's outline, or the problem."),
        ),
        is_private=True,
    ),
)
SAMPLES = Table(
    "samples",
    "Telemetry.",
    "telemetry",
    "",
    (Column("at", "name", "In UTC."), Column("sample", "json", "Lanes, GPUs, the host and the services.")),
    is_private=True,
)


def list_tables(private: bool) -> list[Table]:
    """Returns the tables of the private or the public view."""
    return [table for table in (*TABLES, SAMPLES) if private or not table.is_private]


def describe_tables(private: bool) -> str:
    """Describes the tables of a view and their columns, as Markdown."""
    types = {"name": "string", "text": "string", "json": "JSON in a string"}
    lines = []
    for table in list_tables(private):
        about = f"{table.about} Only in the private view." if table.is_private else table.about
        lines += [f"## `{table.name}`\n", about, "\n| Column | Type | Holds |", "|---|---|---|"]
        for column in table.list_columns(private):
            holds = f"{column.about} Private view only." if column.is_private and not table.is_private else column.about
            lines.append(f"| `{column.name}` | {types.get(column.kind, column.kind)} | {holds} |")
        lines.append("")
    return "\n".join(lines)
