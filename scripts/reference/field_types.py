"""Puts the type of an action's or an event's field into words."""

from typing import Any

from reference.markdown import code, list_alternatives

Schema = dict[str, Any]
_TYPE_NAMES = {"string": "text", "boolean": "true or false", "array": "list"}


def describe_type(field: Schema, model: Schema) -> str:
    """Returns a field's type or its possible values, such as "text or null". `model` is the schema that it is in."""
    return list_alternatives(list(dict.fromkeys(_list_alternatives(field, model))))


def describe_limits(field: Schema) -> str:
    """Returns the limit on a field's size, such as "up to 40 characters", or nothing if it has none."""
    if "maxLength" in field:
        return f"up to {field['maxLength']:,} characters"
    if "maxItems" in field:
        return f"up to {field['maxItems']:,} items"
    if "minimum" in field and "maximum" in field:
        return f"{field['minimum']:,} to {field['maximum']:,}"
    return ""


def _list_alternatives(field: Schema, model: Schema) -> list[str]:
    if "$ref" in field:
        return _list_alternatives(model["$defs"][field["$ref"].rpartition("/")[2]], model)
    if "anyOf" in field:
        return [word for option in field["anyOf"] for word in _list_alternatives(option, model)]
    if "enum" in field:
        return [code(value) for value in field["enum"]]
    if "const" in field:
        return [code(field["const"])]
    name = field.get("type", "any value")
    return [_TYPE_NAMES.get(name, name)]
