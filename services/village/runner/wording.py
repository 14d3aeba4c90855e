"""The words of a prompt, from the files in config/."""

import functools
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from village.core.actions import Action
from village.core.errors import BadSettings
from village.core.events import digest
from village.core.files import read_typed_file
from village.core.text import quote, to_json

_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True)
_JINJA.filters["quote"] = quote
_PHRASES = ("phrases", "society", "factors", "memory", "tools")
_compiled = functools.cache(_JINJA.from_string)


def _first_value(example: dict[str, Any]) -> str:
    return str(next(iter(example.values()), ""))


class Phrases:
    """A scenario's own. The manifest has them under this name."""

    FILE = "scenario.toml"

    def __init__(self, text: str = "", source: object = FILE) -> None:
        self.text = text
        try:
            self._templates = {name: _compiled(phrase) for name, phrase in tomllib.loads(text).items()}
        except (tomllib.TOMLDecodeError, jinja2.TemplateSyntaxError, TypeError) as error:
            raise BadSettings(source, [f"A template is broken: {error}"]) from None

    def say(self, phrase: str, **values: Any) -> str:
        return self._templates[phrase].render(values).strip()


class Wording:
    def __init__(self, config: Path) -> None:
        folder = config / "prompts"
        paths = [config / "constitution.md", *(folder / f"{name}.toml" for name in (*_PHRASES, "examples"))]
        paths += (templates := sorted(folder.glob("*.md")))
        self.files = {path.relative_to(config).as_posix(): read_typed_file(path) for path in paths}
        self.constitution = self.files["constitution.md"].replace("\r\n", "\n").strip()
        try:
            sources: dict[str, str] = {}
            for name in _PHRASES:
                sources |= tomllib.loads(self.files[f"prompts/{name}.toml"])
            sources |= {path.stem: self.files[f"prompts/{path.name}"] for path in templates}
            self._examples = tomllib.loads(self.files["prompts/examples.toml"])
        except tomllib.TOMLDecodeError as error:
            raise BadSettings(folder, [f"A template is broken: {error}"]) from None
        self._folder, self._sources = folder, sources
        self.digest = digest(to_json([self.constitution, sources, self._examples]))[:12]

    def check(self) -> None:
        """Compiles every template, which only a village that takes turns has time for."""
        try:
            for source in self._sources.values():
                _compiled(source)
        except jinja2.TemplateSyntaxError as error:
            raise BadSettings(self._folder, [f"A template is broken: {error}"]) from None

    @property
    def cued(self) -> list[str]:
        return list(self._examples["cued"])

    def example(self, action: str, variant: int, but_not: Sequence[str] = ()) -> dict[str, Any] | None:
        examples = [one for one in self._examples.get(action, ()) if _first_value(one) not in but_not]
        return dict(examples[variant % len(examples)]) if examples else None

    def copied_example(self, action: Action) -> str | None:
        sent = [" ".join(str(value).split()) for _, value in action]
        shown = map(_first_value, self._examples.get(action.label(), ()))
        return next((value for value in shown if value and value in sent), None)

    def say(self, phrase: str, **values: Any) -> str:
        return _compiled(self._sources[phrase]).render(values).strip()
