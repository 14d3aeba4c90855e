"""The words of a prompt, from the files in config/."""

import functools
import logging
import tomllib
from collections.abc import Mapping, Sequence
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
from village.settings.own_wording import CONSTITUTION
from village.text.plain import quote, to_json

log = logging.getLogger(__name__)
_PHRASES = ("phrases", "society", "factors", "memory", "tools", "workshop")
OWN = "own/"
"""In a manifest, the names of the operator's own files start with this."""
_LISTS = ("cued", "templates")
_compile = functools.cache(JINJA.from_string)
_parse_toml = functools.lru_cache(maxsize=64)(tomllib.loads)  # a study opens hundreds of villages with the same files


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

    def __init__(self, config: Path, own_files: Mapping[str, str] | None = None) -> None:
        """`own_files` are the operator's, under the paths in `config` of those that they override.

        A Markdown file takes the place of the one in `config`. A TOML file changes only the keys that it has.
        """
        folder = config / "prompts"
        tables = [folder / f"{name}.toml" for name in (*_PHRASES, "examples")]
        paths = [config / CONSTITUTION, *tables, *sorted(folder.glob("*.md"))]
        shipped = {path.relative_to(config).as_posix(): read_typed_file(path) for path in paths}
        self.own_files = dict(own_files or {})
        self.files = shipped | {OWN + name: text for name, text in self.own_files.items()}
        """Every text as it was read, for the manifest."""
        self._config = config
        self._sources: dict[str, str] = {}
        self._file_names: dict[str, str] = {}
        self._examples: dict[str, Any] = {}
        for name, text in shipped.items():
            self._take_in(name, text, Path(name).name)
        known = set(self._sources)
        for name, text in self.own_files.items():
            label = f"Your {Path(name).name}"
            if name not in shipped:
                raise BadSettings(label, [f"It overrides nothing. Name it like one of {', '.join(shipped)}."])
            self._take_in(name, text, label)
            if unknown := sorted(self._sources.keys() - known):
                raise BadSettings(label, [f"There is no phrase `{unknown[0]}`. See {config / name}."])
        self.digest = digest(to_json([self._sources, self._examples]))[:12]

    def with_own_files(self, own_files: Mapping[str, str]) -> "Wording":
        return self if own_files == self.own_files else Wording(self._config, own_files)

    def _take_in(self, name: str, text: str, label: str) -> None:
        path = Path(name)
        if path.suffix == ".md":
            entries = {path.stem: text.replace("\r\n", "\n")}
        else:
            try:
                entries = _parse_toml(text)
            except tomllib.TOMLDecodeError as error:
                raise BadSettings(label, [f"It is not TOML: {error}."]) from None
        if path.stem == "examples":
            self._examples |= entries
        else:
            self._sources |= entries
            self._file_names |= dict.fromkeys(entries, label)

    def check(self) -> None:
        """Looks for mistakes in every template, which takes too long to do for every command."""
        mistakes = list(find_mistakes(self._sources, self._file_names))
        mistakes += [f"examples.toml has no `{name}`. Put it back." for name in _LISTS if name not in self._examples]
        mistakes += [
            f"In examples.toml, `{name}` must be a list of {'names' if name == 'cued' else 'tables'}."
            for name, entries in self._examples.items()
            if not isinstance(entries, list)
            or not all(isinstance(entry, str if name == "cued" else dict) for entry in entries)
        ]
        if mistakes:
            raise BadSettings("Your wording" if self.own_files else self._config, mistakes)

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
            log.error(
                "The prompt template `%s` failed: %s. Correct it in %s.", phrase, error, self._file_names.get(phrase)
            )
            plain = [f"{name}: {value}" for name, value in given.items() if not callable(value)]
            return "\n".join([f"{phrase.replace('_', ' ').capitalize()}.", *map(quote, plain)])
