"""Reads the files that a protocol names, so that a worker needs no shared disk and a changed file is noticed."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from village.contracts.bundles import Bundle
from village.contracts.programs import Example
from village.core.errors import BadSettings
from village.core.files import bundled, read_typed_file
from village.lab.own_files import read_bundle, resolve_typed
from village.lab.problems.case_files import read_cases
from village.lab.problems.sets import ProblemSet
from village.runner.prompt.wording import Wording
from village.settings.own_wording import CONSTITUTION
from village.text.plain import to_json


@dataclass
class Materials:
    """The contents of those files, by the paths that the protocol has for them. Those start at `folder`."""

    folder: Path = Path()
    problem_set: ProblemSet | None = None
    constitutions: dict[str, str] = field(default_factory=dict)
    bundles: dict[str, Bundle] = field(default_factory=dict)
    cases: dict[str, list[Example]] = field(default_factory=dict)
    snapshots: dict[str, bytes] = field(default_factory=dict)

    def add_constitution(self, typed: str) -> None:
        text = read_typed_file(self._locate(typed)).replace("\r\n", "\n").strip()
        if not text:
            raise BadSettings(self._locate(typed), ["It is empty. Write the constitution into it."])
        Wording(bundled("config"), {CONSTITUTION: text}).check()
        self.constitutions[typed] = text

    def add_bundle(self, typed: str) -> None:
        self.bundles[typed] = read_bundle(self._locate(typed))

    def add_cases(self, typed: str) -> None:
        self.cases[typed] = read_cases(self._locate(typed))

    def add_snapshot(self, typed: str) -> None:
        try:
            self.snapshots[typed] = self._locate(typed).read_bytes()
        except OSError as error:
            raise BadSettings(self._locate(typed), [f"{error.strerror}. `village snapshot` makes one."]) from None

    def list_digests(self) -> dict[str, str]:
        """Returns the SHA-256 of each, by its path."""
        contents = {
            **{typed: text.encode() for typed, text in self.constitutions.items()},
            **{typed: bundle.manifest() for typed, bundle in self.bundles.items()},
            **{typed: to_json(list(map(dict, cases))).encode() for typed, cases in self.cases.items()},
            **self.snapshots,
            **({"problems.toml or its neighbours": self.problem_set.describe_contents()} if self.problem_set else {}),
        }
        return {typed: hashlib.sha256(content).hexdigest() for typed, content in sorted(contents.items())}

    def _locate(self, typed: str) -> Path:
        return resolve_typed(typed, self.folder)
