"""A tool as its callers see it, whether they come by a resident's action or over MCP."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from village.contracts.actions import Action
from village.core.errors import Refused
from village.text.plain import one_line
from village.tools.arguments import read_arguments
from village.tools.schemas.base import Scope, ToolAction, ToolCard
from village.tools.users import User


@dataclass(frozen=True)
class Tool:
    """One tool: the models of its request and result, the function that runs it, and the scope that it needs."""

    request: type[BaseModel]
    result: type[BaseModel]
    run: Callable[[Any, User], Awaitable[BaseModel]]
    scope: Scope | None = None
    about: str = ""
    """A description to use instead of the action's own line, which is kept short for a resident's prompt."""
    effect: Literal["reads", "adds", "changes"] = "reads"
    is_outside: bool = False
    """Whether it reaches beyond the village."""
    is_open: Callable[[], object] = lambda: True
    """Tells whether the tool is on offer at present."""
    given_name: str = ""
    """The name of a tool whose request is not an action."""

    @property
    def name(self) -> str:
        if issubclass(self.request, ToolAction):
            return self.request.tool()
        return self.given_name or self._tags["action"]

    @property
    def fields(self) -> dict[str, FieldInfo]:
        """The tool's arguments by their names."""
        return {name: field for name, field in self.request.model_fields.items() if name not in self._tags}

    def card(self) -> ToolCard:
        """Describes the tool for the catalogue, leaving out the fields that only say which action it is."""
        schema = self.request.model_json_schema()
        fields = {name: field for name, field in schema["properties"].items() if name not in self._tags}
        outline = {key: schema[key] for key in ("type", "required", "$defs") if key in schema}
        return ToolCard(
            name=self.name,
            description=one_line(self.about or self.request.__doc__ or ""),
            input_schema=outline | {"properties": fields},
            output_schema=self.result.model_json_schema(mode="serialization"),
            effect=self.effect,
            is_outside=self.is_outside,
        )

    async def use(self, arguments: dict[str, Any], user: User, related_names: Collection[str]) -> BaseModel:
        """Checks the arguments and runs the tool. `related_names` are the arguments of the tools of its family."""
        user.require(self.scope)
        try:
            request = self.request.model_validate(read_arguments(self.name, arguments, self.fields, related_names))
        except ValidationError as error:
            problems = {str(detail["loc"][0]): detail["msg"].removeprefix("Value error, ") for detail in error.errors()}
            raise Refused(
                " ".join(f"{name}: {problem}." for name, problem in problems.items()) + " Correct that."
            ) from None
        return await self.run(request, user)

    @property
    def _tags(self) -> dict[str, str]:
        return self.request.tags() if issubclass(self.request, Action) else {}


def ignore_user(work: Callable[[Any], Awaitable[BaseModel]]) -> Callable[[Any, User], Awaitable[BaseModel]]:
    """Adapts a function that does not need to know who the user is."""
    return lambda request, user: work(request)
