"""Reads a problem set, which is a folder with a `problems.toml`. docs/guides/problem-sets.md explains each key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from village.commons.schemas.tasks import LEAST_CASES, MAX_ABOUT_CHARS, Title
from village.contracts.actions import Words
from village.contracts.bundles import Bundle
from village.contracts.programs import MOST_CASES, Example
from village.core.errors import BadSettings, NotFound
from village.core.files import bundled, read_typed_file
from village.lab.own_files import read_bundle, resolve_typed
from village.lab.problems.case_files import read_cases
from village.settings.toml_file import Name, TomlTable, check_unique, describe_unknown, read_toml, validate_toml
from village.text.plain import to_json

_LIST = "problems.toml"
_REFERENCE = "reference.py"


class Problem(TomlTable):
    """One problem. Its cases stand in a file, or are drawn and solved by functions in the set's `reference.py`."""

    name: Name
    title: Title
    about: Words
    tier: int = Field(1, ge=1)
    defines: str = ""
    builds_on: list[Name] = []
    cases: str = ""
    example: str | None = None
    draw: str = ""
    solve: str = ""
    case_count: int = Field(20, ge=LEAST_CASES, le=MOST_CASES)
    scorer: str = ""
    known_good: str = ""


class _ProblemList(TomlTable):
    format: Literal[1]
    problems: list[Problem] = Field(min_length=1, max_length=1000)


@dataclass(frozen=True)
class ProblemSet:
    """Some problems with all that is needed to draw their cases. Each `about` has the definitions that it needs."""

    source: Path
    problems: list[Problem]
    files: Bundle
    given_cases: dict[str, list[Example]]
    """The cases of the problems that have a file of them, by the problem's name."""
    scorers: dict[str, str]
    """The code of each scored problem's scorer."""

    def describe_contents(self) -> bytes:
        """Returns a text that changes whenever one of its files does, even one that lies outside its folder."""
        cases = {name: list(map(dict, given)) for name, given in self.given_cases.items()}
        return self.files.manifest() + to_json([cases, self.scorers]).encode()

    def keep_only(self, names: Sequence[str]) -> Self:
        """Returns the set with only the named problems, or with all if none is named."""
        known = [problem.name for problem in self.problems]
        if unknown := [name for name in names if name not in known]:
            raise NotFound(f"In {self.source.parent.name}, {describe_unknown(unknown[0], known, 'problem')}")
        return replace(self, problems=[problem for problem in self.problems if problem.name in (names or known)])


def load_problem_set(typed: str, start: Path) -> ProblemSet:
    """Reads the set in the typed folder, which is relative to `start`, or else the shipped one of that name."""
    folder = _find_folder(typed, start)
    source = folder / _LIST
    problems = validate_toml(_ProblemList, read_toml(source), source).problems
    if mistakes := list(dict.fromkeys(_find_mistakes(problems, folder))):
        raise BadSettings(source, mistakes)
    problems = list(_add_definitions(problems))
    if long_ones := [problem.name for problem in problems if len(problem.about) > MAX_ABOUT_CHARS]:
        limit = f"with its definitions, its text may have {MAX_ABOUT_CHARS} characters"
        raise BadSettings(source, [f"{name}: {limit}. Shorten it." for name in long_ones])
    return ProblemSet(
        source,
        problems,
        read_bundle(folder).move_to("set"),
        {problem.name: read_cases(folder / problem.cases) for problem in problems if problem.cases},
        {problem.name: read_typed_file(folder / problem.scorer) for problem in problems if problem.scorer},
    )


def _find_folder(typed: str, start: Path) -> Path:
    shipped = {path.parent.name: path.parent for path in sorted(bundled("config/problems").glob(f"*/{_LIST}"))}
    path = resolve_typed(typed, start)
    folder = path.parent if path.name == _LIST else path
    if (folder / _LIST).is_file():
        return folder
    if typed not in shipped:
        raise NotFound(f"There is no {folder / _LIST}. The shipped problem sets: {', '.join(shipped)}.")
    return shipped[typed]


def _find_mistakes(problems: list[Problem], folder: Path) -> Iterator[str]:
    names = [problem.name for problem in problems]
    yield from check_unique(names, "problems")
    for number, problem in enumerate(problems, 1):
        place = f"problems[{number}]"
        if problem.cases and (problem.draw or problem.solve or problem.scorer or problem.example is not None):
            yield f"{place}: with a file of `cases`, leave out `draw`, `solve`, `example` and `scorer`."
        elif not (problem.cases or (problem.draw and problem.solve)):
            yield f"{place}: give it a file of `cases`, or both `draw` and `solve`."
        elif problem.draw and not (folder / _REFERENCE).is_file():
            yield f"{place}: `draw` and `solve` name functions in {_REFERENCE}. Put that beside this file."
        if bool(problem.scorer) != bool(problem.known_good):
            yield f"{place}: a scored problem needs both `scorer` and `known_good`."
        for name in problem.builds_on:
            if name not in names[: number - 1]:
                yield f"{place}.builds_on: {name} is no earlier problem. Put it first."


def _add_definitions(problems: list[Problem]) -> Iterator[Problem]:
    """Yields each problem with its own definition after its text, and then those of all that it builds on."""
    definitions: dict[str, list[str]] = {}
    for problem in problems:
        inherited = [text for name in problem.builds_on for text in definitions[name]]
        definitions[problem.name] = list(dict.fromkeys(filter(None, [problem.defines, *inherited])))
        yield problem.model_copy(update={"about": " ".join([problem.about, *definitions[problem.name]])})
