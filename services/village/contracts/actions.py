"""The base of every action. The turn's schema and the catalogue derive from its subclasses."""

import functools
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo

from village.text.plain import one_line

# Some servers sort a schema's keys. Under these names a model still states the purpose before the inputs and the file.
_NAMES_FOR_MODELS = {"build": {"inputs": "samples", "path": "save_as"}}


def _check_not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is blank")
    return text


Words = Annotated[str, AfterValidator(_check_not_blank)]


def words(limit: int, description: str) -> Any:
    """Declares a text field of an action, which holds 1 to `limit` characters."""
    return Field(min_length=1, max_length=limit, description=description)


def _find_fixed_value(field: FieldInfo) -> Any:
    """Returns the one value of a field that is a Literal, or else its default."""
    values = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    return values[0] if len(values) == 1 else field.default


class Action(BaseModel):
    """A subclass's docstring is its line in the catalogue, and each field's description is its placeholder."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, frozen=True)

    action: str

    may_repeat: ClassVar[bool] = False
    from_shell: ClassVar[bool] = False
    """Whether a `village-*` command may ask for it."""
    refreshed_by: ClassVar[tuple[str, ...]] = ()
    """Actions after which this one may give another result, so that repeating it is worth a turn."""
    whole_fields: ClassVar[tuple[str, ...]] = ()
    """Text that is useless or harmful if the lane cuts it short."""

    @classmethod
    @functools.cache
    def tags(cls) -> dict[str, str]:
        """Returns the fields that say which action this is, with their values."""
        fields = cls.model_fields
        return {name: _find_fixed_value(fields[name]) for name in ("action", "operation") if name in fields}

    @classmethod
    def label(cls) -> str:
        """Returns the action's name, followed by a dot and its operation if it has one."""
        return ".".join(cls.tags().values())


def read_label(action: dict[str, Any]) -> str:
    """Returns the label of a reply as it was stored, which may have any further keys."""
    name: str = action["action"]
    return f"{name}.{action.get('operation')}" if name.endswith(("_operation", "_request")) else name


def join_tags(action: dict[str, Any]) -> dict[str, Any]:
    """Returns an action as a model reads and writes it, with its whole label in `action`.

    Some servers sort a schema's keys. With a separate `operation`, the model would then have to fill in an argument
    before it had chosen what to do.
    """
    label = read_label(action)
    tags = ("action",) if label == action["action"] else ("action", "operation")
    return {"action": label} | {
        name_for_models(label, name): value for name, value in action.items() if name not in tags
    }


def name_for_models(label: str, field: str) -> str:
    """Returns the name by which a model knows a field of an action."""
    return _NAMES_FOR_MODELS.get(label, {}).get(field, field)


def split_tags(reply: dict[str, Any]) -> dict[str, Any]:
    """Returns a reply in the form on record, which has `action` and `operation` apart."""
    label = reply.get("action")
    if not isinstance(label, str):
        return reply
    if "." not in label:
        on_record = {shown: name for name, shown in _NAMES_FOR_MODELS.get(label, {}).items()}
        return {on_record.get(name, name): value for name, value in reply.items()}
    action, _, operation = label.partition(".")
    tags = {"action": action, "operation": operation}
    return tags | {name: value for name, value in reply.items() if name not in tags}


def describe_action(action: dict[str, Any]) -> str:
    """Returns a stored action as one line for a person to read."""
    match action:
        case {"action": "execute_bash", "command": command}:
            text = f"{str(action.get('place', '')).removeprefix('habitat')}$ {command}"
        case {"action": "board_message", "to": to, "message": message}:
            text = f"to {to}: {message}"
        case {"action": "memory_remember", "content": content}:
            text = f"remembers ({action.get('scope', 'private')}): {content}"
        case {"action": "memory_search", "query": query}:
            text = f"searches memory: {query}"
        case {"action": "private_note", "content": content}:
            text = f"notes: {content}"
        case {"action": "build", "path": path}:
            links = {"for": action.get("task"), "from": action.get("parent"), "on": _join_ids(action.get("uses"))}
            named = "".join(f" {word} {ids}" for word, ids in links.items() if ids and ids != "none")
            # A program for a task has the task's purpose, whatever its author says.
            purpose = action.get("purpose", "") if links["for"] in (None, "", "none") else ""
            text = f"builds {path}{named}: {purpose}".removesuffix(": ")
        case {"action": "train", "base": base, "data": data}:
            text = f"trains {base} on {data}"
        case {"action": "idle"}:
            text = "idles"
        case _:
            values = " | ".join(str(value) for name, value in action.items() if name not in ("action", "operation"))
            names = read_label(action).replace("_operation", "").replace("_request", "").split(".")
            text = f"{' '.join(dict.fromkeys(names)).strip()}: {values}".removesuffix(": ")
    return one_line(text)


def _join_ids(ids: Any) -> Any:
    return ", ".join(map(str, ids)) if isinstance(ids, list) else ids


class NewAction(BaseModel):
    """A request to carry out an action outside a turn."""

    model_config = ConfigDict(extra="forbid")

    action: dict[str, Any]
    resident: str | None = Field(None, description="Who asks, when the sandbox passes it on.")


class ActionResult(BaseModel):
    """The text that answers an action which was asked for outside a turn."""

    result: str
