"""The tables and columns of an export. The dataset card and docs/reference/export-schema.md are written from them."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

from village.runner.schemas import WorkPurpose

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
_RESIDENT = Column("resident", "name", "The resident's latest id.", "id_of(resident)")
_CALL = (
    Column("model", "text", "The model that was asked."),
    Column("waited_seconds", "float", "How long the call waited for its lane."),
    Column("seconds", "float", "How long the lane took to answer."),
    Column("reading_seconds", "float", "The part of `seconds` spent reading the prompt, if the lane reports it."),
    Column("prompt_tokens", "int", "The prompt's tokens, as the lane counted them."),
    Column("reply_tokens", "int", "The reply's tokens, as the lane counted them."),
    _private_column("error", "text", "What went wrong with the call."),
)

EVENTS = Table(
    "events",
    "The journal, with one row for each event.",
    "commons",
    "events ORDER BY seq",
    (
        Column("seq", "int", "The event's number in the journal, from 1."),
        Column("v", "int", "The version of the event's format."),
        Column("at", "name", "When it happened, in UTC. Under `rounds`, this is the simulated time."),
        Column("kind", "name", "The kind of event, such as `board.posted`."),
        Column("actor", "name", "Who did it: a resident's id, `operator`, or another actor such as `environment`."),
        Column("cause", "name", "What led to it, such as `turn:12`, or null."),
        Column("visibility", "name", "`public` or `private`."),
        Column("data", "json", "The fields of its kind. In the public view, null if it is private or hidden."),
        Column("redacted", "bool", "True if data was left out or masked, so that the digest cannot be recomputed."),
        Column("digest", "name", "The SHA-256 of the event, before anything was left out."),
        Column("prev", "name", "The `hash` of the previous event."),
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
            Column("id", "int", "The turn's id, as in an event's `cause`.", "turns.id"),
            Column("resident", "name", "The resident's id at that time.", "resident_id"),
            Column("at", "name", "When the resident decided.", "turns.at"),
            Column("episode", "int", "The id of the episode, whose opening and earlier turns make up the prompt."),
            Column("round", "int", "The number of the round. Null under the `free` scheduler."),
            Column("action_name", "name", "The action's name. Null if the reply had none.", "action ->> 'action'"),
            Column(
                "operation",
                "name",
                "The action's operation, if it was carried out.",
                "iif(outcome = 'ok', action ->> 'operation', NULL)",
            ),
            Column("outcome", "name", "`ok`, `refused`, `invalid`, `lane_error` or `interrupted`."),
            Column("failure", "name", "Why there was no usable reply, such as `timed_out`."),
            *_CALL,
            _private_column("observation", "text", "The message that this turn added to the prompt."),
            _private_column("action", "json", "The action that was chosen, with all its fields."),
            _private_column("reply", "json", "The reply as later prompts show it."),
            _private_column("rejected", "text", "The start of a reply that could not be used."),
            _private_column("result", "text", "The result, as the resident was told it."),
            _private_column("screenshot", "name", "The SHA-256 of the browser's screenshot after this turn."),
        ),
    ),
    Table(
        "memories",
        "The shared memories. The private view also has the private memories.",
        "memory",
        "records WHERE :private OR audience = 'shared' ORDER BY id",
        (
            Column("id", "name", "The memory's id, such as `M12`.", "'M' || id"),
            Column("resident", "name", "The latest id of the resident who saved it.", "id_of(owner)"),
            Column("at", "name", "When it was saved.", "created_at"),
            Column("scope", "name", "`shared` or `private`.", "iif(audience = 'shared', 'shared', 'private')"),
            Column("content", "text", "The memory's text. It is a claim, which may be false."),
            Column(
                "standing",
                "name",
                "Its kind of evidence: `observed`, `interpreted`, `reported`, `supposed` or `imported`.",
            ),
            Column("state", "name", "`current`, `disputed`, `undermined`, `refuted`, `corrected` or `withdrawn`."),
            Column("hedged", "bool", "True if its wording shows doubt."),
            _private_column("cites", "name", "The turn, post or memory that it rests on."),
            _private_column("command", "text", "The command or expression whose output it rests on."),
            _private_column("output", "text", "The lines of that output which it quotes or interprets."),
            _private_column("answers", "name", "The memory that it corrects or disputes.", "'M' || answers"),
            _private_column("repeats", "name", "The memory that it restates.", "'M' || repeats"),
            _private_column("kind", "text", "A label that its writer gave it."),
            _private_column("metadata", "json", "Any further data that its writer attached."),
        ),
    ),
    Table(
        "artifacts",
        "Every artifact in its current state. The public view leaves hidden artifacts out of every table.",
        "commons",
        f"items WHERE {_SHOWN_ARTIFACTS} ORDER BY number",
        (
            Column("id", "name", "The artifact's id, such as `A7`.", "'A' || number"),
            Column("author", "name", "The latest id of its author.", "id_of(body ->> 'author')"),
            Column("form", "name", "`program`, `file`, `folder`, `skill` or `model`.", "body ->> 'form'"),
            Column("purpose", "text", "What it is for, in its author's words.", "body ->> 'purpose'"),
            Column("state", "name", "`unverified`, `verified`, `disputed`, `vacuous`, `refuted` or `retired`."),
            Column(
                "basis",
                "name",
                "If it is verified, how: `twin`, `cases`, `score`, `check`, `evaluation` or `emptied`.",
                "body ->> 'basis'",
            ),
            Column("parent", "name", "The artifact that it was made from.", "body ->> 'parent'"),
            Column("family", "name", "Similar programs share a family, and count once.", "body ->> 'family'"),
            Column("relies_on", "json", "The programs that a test showed it to need.", "body -> 'relies_on'"),
            Column("task", "name", "The task that it was built for.", "body ->> 'task'"),
            Column("score", "float", "Its score, if that task is a scored one.", "body ->> 'score'"),
            Column("training", "json", "For a trained model, how it was trained and evaluated.", "body -> 'training'"),
        ),
    ),
    Table(
        "weights",
        "The files of the village's own models. A private export has copies in `weights/`, unless a model is retired.",
        "commons",
        f"items JOIN json_each(body, '$.weights') AS file WHERE {_SHOWN_ARTIFACTS} ORDER BY number",
        (
            Column("artifact", "name", "The model's id, such as `A7`.", "'A' || number"),
            Column("path", "text", "The file's path inside the artifact.", "file.value ->> 'path'"),
            Column("sha256", "name", "The file's SHA-256, which is its name in `weights/`.", "file.value ->> 'digest'"),
            Column("size", "int", "The file's size in bytes.", "file.value ->> 'size'"),
        ),
    ),
    Table(
        "work_calls",
        "The model calls that wrote programs and twins. To find the artifact, match `turn` with an event's `cause`.",
        "runner",
        f"asides JOIN calls ON id = call WHERE purpose IN {get_args(WorkPurpose)} ORDER BY id",
        (
            Column("id", "int", "The call's id."),
            _RESIDENT,
            Column("turn", "int", "The turn that made the call.", "CAST(substr(request_key, 6) AS INTEGER)"),
            Column(
                "purpose",
                "name",
                "`build` wrote a program, `twin` a twin, `inputs` test inputs, and `idea` a second idea for a program.",
            ),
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
            Column("artifact", "name", "The artifact's id, such as `A7`.", "'A' || number"),
            Column("path", "text", "The file's path inside the artifact.", "entry.value ->> 0"),
            Column("sha256", "name", "The SHA-256 of the file as it was registered.", "file.digest"),
            Column("size", "int", "The file's size in bytes.", "length(file.content)"),
            Column("text", "text", "The file's content. Null for a binary file.", "as_text(file.content)"),
        ),
    ),
    Table(
        "episodes",
        "The text that each episode's prompts start with.",
        "runner",
        "episodes JOIN texts ON texts.id = opening ORDER BY episodes.id",
        (
            Column("id", "int", "The episode's id, as in `turns`.", "episodes.id"),
            _RESIDENT,
            Column("opening", "text", "The text.", "text"),
        ),
        is_private=True,
    ),
    Table(
        "asides",
        "The model calls that did not choose an action.",
        "runner",
        "asides JOIN calls ON id = call ORDER BY id",
        (
            Column("id", "int", "The call's id."),
            _RESIDENT,
            Column("at", "name", "When the call was made."),
            Column("purpose", "name", "`consolidation`, `rewrite`, `history`, or as in `work_calls`."),
            Column("follows", "int", "The turn whose prompt was sent before the question, if one was."),
            Column("question", "text", "What the model was asked."),
            Column("reply", "text", "What the model answered."),
            *_CALL,
        ),
        is_private=True,
    ),
    Table(
        "notes",
        "Every version of each resident's private note.",
        "runner",
        "notes ORDER BY id",
        (
            Column("id", "int", "The version's number, as in `note.written`."),
            _RESIDENT,
            Column("content", "text", "The note's text."),
        ),
        is_private=True,
    ),
    Table(
        "digests",
        "Every version of each resident's digest, which sums up its earlier episodes.",
        "runner",
        "digests ORDER BY id",
        (
            Column("id", "int", "The version's number, as in `digest.written`."),
            _RESIDENT,
            Column("at", "name", "When it was written."),
            Column("body", "json", "The digest's lines, and their sources."),
        ),
        is_private=True,
    ),
    Table(
        "jobs",
        "Every command that ran in the sandbox.",
        "sandbox",
        "jobs ORDER BY id",
        (
            Column("id", "name", "The job's id, as in `job.started`.", "'J' || id"),
            Column("resident", "name", "The latest id of the resident who ran it.", "id_of(owner)"),
            Column("at", "name", "When it started.", "started_at"),
            Column("cause", "name", "What led to it, such as `turn:12`."),
            Column("place", "name", "Where it ran: `habitat`, `nursery`, `forge`, `clean_room` or `trial`."),
            Column("command", "text", "The shell command."),
            Column("state", "name", "`running`, or how it ended, such as `exited` or `timed_out`."),
            Column("exit_code", "int", "Its exit code, if it has one."),
            Column("head", "text", "The start of its output."),
            Column("cut", "int", "How many bytes were dropped from the middle of its output."),
            Column("tail", "text", "The end of its output, if the output was long."),
        ),
        is_private=True,
    ),
    Table(
        "visits",
        "Every browser operation.",
        "sandbox",
        "visits WHERE answer IS NOT NULL ORDER BY id",
        (
            Column("id", "int", "The operation's number, as in `browser.used`."),
            Column("resident", "name", "The latest id of the resident who browsed.", "id_of(owner)"),
            Column("cause", "name", "What led to it, such as `turn:12`."),
            Column("request", "json", "The operation, with its fields."),
            Column("answer", "json", "The outline of the page, or what went wrong."),
        ),
        is_private=True,
    ),
)
SAMPLES = Table(
    "samples",
    "The samples that telemetry took.",
    "telemetry",
    "",
    (
        Column("at", "name", "When the sample was taken, in UTC."),
        Column("sample", "json", "Measurements of the lanes, the GPUs, the host and the services."),
    ),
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
        about = f"{table.about} This table is only in the private view." if table.is_private else table.about
        lines += [f"## `{table.name}`\n", about, "\n| Column | Type | Holds |", "|---|---|---|"]
        for column in table.list_columns(private):
            holds = f"{column.about} Private view only." if column.is_private and not table.is_private else column.about
            lines.append(f"| `{column.name}` | {types.get(column.kind, column.kind)} | {holds} |")
        lines.append("")
    return "\n".join(lines)
