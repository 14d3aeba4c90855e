"""The words of a prompt, from the files in config/."""

import functools
import logging
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from village.contracts.actions import Action
from village.contracts.events import digest
from village.core.errors import BadSettings
from village.core.files import read_typed_file
from village.runner.prompt.phrases import PHRASES, declare
from village.runner.prompt.template_checks import find_mistakes
from village.runner.prompt.templates import JINJA, render
from village.text.plain import quote, to_json

log = logging.getLogger(__name__)
_PHRASES = ("phrases", "society", "factors", "memory", "tools", "workshop")
_LISTS = ("cued", "templates")
_compile = functools.cache(JINJA.from_string)
_parse_toml = functools.cache(tomllib.loads)  # a study opens hundreds of villages with the same files


def _first_value(example: dict[str, Any]) -> str:
    return str(next(iter(example.values()), ""))


class ScenarioPhrases:
    """The templates that a scenario brings with it. The manifest has them under the name `FILE`."""

    FILE = "scenario.toml"

    def __init__(self, text: str = "", source: object = FILE) -> None:
        self.text = text
        try:
            self._templates = {name: _compile(phrase) for name, phrase in tomllib.loads(text).items()}
        except (tomllib.TOMLDecodeError, jinja2.TemplateSyntaxError, TypeError) as error:
            raise BadSettings(source, [f"A template is broken: {error}"]) from None

    def say(self, phrase: str, **values: Any) -> str:
        return self._templates[phrase].render(values).strip()


class Wording:
    """The constitution, and the templates and examples from which every prompt is written."""

    def __init__(self, config: Path, constitution: str = "") -> None:
        """A `constitution` that is given takes the place of the one in `config`."""
        folder = config / "prompts"
        templates = sorted(folder.glob("*.md"))
        paths = [config / "constitution.md", *(folder / f"{name}.toml" for name in (*_PHRASES, "examples")), *templates]
        self.files = {path.relative_to(config).as_posix(): read_typed_file(path) for path in paths}
        self.files["constitution.md"] = constitution or self.files["constitution.md"]
        self.constitution = self.files["constitution.md"].replace("\r\n", "\n").strip()
        self._folder = folder
        self._sources: dict[str, str] = {}
        self._file_names: dict[str, str] = {}
        for name in _PHRASES:
            phrases = self._parse(f"{name}.toml")
            self._sources |= phrases
            self._file_names |= dict.fromkeys(phrases, f"{name}.toml")
        for path in templates:
            self._sources[path.stem] = self.files[f"prompts/{path.name}"]
            self._file_names[path.stem] = path.name
        self._examples = self._parse("examples.toml")
        self.digest = digest(to_json([self.constitution, self._sources, self._examples]))[:12]

    def _parse(self, name: str) -> dict[str, Any]:
        try:
            return _parse_toml(self.files[f"prompts/{name}"])
        except tomllib.TOMLDecodeError as error:
            raise BadSettings(self._folder / name, [f"It is not TOML: {error}."]) from None

    def check(self) -> None:
        """Looks for mistakes in every template, which takes too long to do for every command."""
        mistakes = list(find_mistakes(self._sources, self._file_names))
        mistakes += [f"examples.toml has no `{name}`. Put it back." for name in _LISTS if name not in self._examples]
        if mistakes:
            raise BadSettings(self._folder, mistakes)

    @property
    def cued(self) -> list[str]:
        """The names of the actions that a cue may suggest."""
        return list(self._examples["cued"])

    def example(self, action: str, variant: int, but_not: Sequence[str] = ()) -> dict[str, Any] | None:
        """Returns the action's example for this variant, passing over any whose first value is in `but_not`."""
        examples = [example for example in self._examples.get(action, ()) if _first_value(example) not in but_not]
        return dict(examples[variant % len(examples)]) if examples else None

    def find_copied_example(self, action: Action) -> str | None:
        """Returns the first value of an example, if the action repeats it word for word."""
        sent = [" ".join(str(value).split()) for _, value in action]
        shown = map(_first_value, self._examples.get(action.label(), ()))
        return next((value for value in shown if value and value in sent), None)

    def say(self, phrase: str, **values: Any) -> str:
        """Renders a phrase.

        A template that fails must not change the record of what was done, so its values are then given plainly.
        """
        declared = PHRASES.get(phrase) or declare(" ".join(values))
        given = {name: value for name, value in values.items() if name in declared.names}
        try:
            return render(self._sources[phrase], declared.own, given)
        except (jinja2.TemplateError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            log.error("The prompt template `%s` failed: %s. Correct it in %s.", phrase, error, self._folder)
            plain = [f"{name}: {value}" for name, value in given.items() if not callable(value)]
            return "\n".join([f"{phrase.replace('_', ' ').capitalize()}.", *map(quote, plain)])
