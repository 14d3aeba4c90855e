"""Stores a study on disk: its fixed protocol, and each run's result and snapshot."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock
from pydantic import ValidationError

from village.core.errors import Conflict, Damaged, NotFound
from village.core.files import make_private_folder, write_private
from village.core.trees import remove_tree
from village.lab.study.jobs import RunResult, Snapshots
from village.lab.study.protocol import Protocol

_LOCK = ".lock"


@dataclass(frozen=True)
class StudyFolder:
    """The folder that holds one study."""

    path: Path

    @property
    def protocol_file(self) -> Path:
        return self.path / "protocol.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def scratch(self) -> Path:
        return self.path.absolute() / ".scratch"

    def read_protocol(self) -> Protocol:
        if not self.protocol_file.is_file():
            raise NotFound(f"{self.path} holds no study. `village study run FILE --out DIR` makes one.")
        try:
            return Protocol.model_validate_json(self.protocol_file.read_bytes())
        except ValidationError:
            raise Damaged(
                f"{self.protocol_file} was changed, or is from a newer version. Put it back, or upgrade."
            ) from None

    def check_fits(self, protocol: Protocol) -> None:
        """Raises Conflict unless the folder is new, is empty, or holds a study with this very protocol."""
        if self.protocol_file.exists():
            stored = self.read_protocol().fixed()
            given = protocol.fixed()
            for fixed in (stored, given):
                fixed |= {f"the file {path}": digest for path, digest in fixed.pop("digests", {}).items()}
            if changed := [name for name in stored | given if stored.get(name) != given.get(name)]:
                raise Conflict(
                    f"{self.path} holds a study whose protocol differs in: {', '.join(changed)}. A protocol is fixed "
                    "before its runs. Undo the change to resume, or start a new study with --out."
                )
        elif self.path.exists() and (
            not self.path.is_dir() or any(entry.name != _LOCK for entry in self.path.iterdir())
        ):
            raise Conflict(f"{self.path} exists, and holds no study. Name a new folder with --out.")

    @contextmanager
    def lock(self, protocol: Protocol) -> Iterator[None]:
        """Locks the folder for a running study, stores its protocol, and provides an empty scratch folder."""
        try:
            lock = filelock.FileLock(make_private_folder(self.path) / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise Conflict(
                f"This study is running already, in {self.path}. Wait for it to finish, or stop it."
            ) from None
        with lock:
            self.check_fits(protocol)
            write_private(self.protocol_file, json.dumps(protocol.fixed(), indent=1) + "\n", mode=0o644)
            remove_tree(self.scratch)
            make_private_folder(self.scratch)
            try:
                yield
            finally:
                remove_tree(self.scratch)

    def read_results(self) -> dict[str, RunResult]:
        """Returns the results of the runs that have ended, by name and in the protocol's order."""
        protocol = self.read_protocol()
        results = {}
        for name in (f"{arm.name}-{n}" for arm in protocol.arms for n in range(1, protocol.replicates + 1)):
            file = self.path / f"runs/{name}.json"
            if file.exists():
                try:
                    results[name] = RunResult.model_validate_json(file.read_bytes())
                except ValidationError:
                    raise Damaged(
                        f"{file} cannot be read. Delete it and run the study again, which repeats that run."
                    ) from None
        if {result.protocol for result in results.values()} - {protocol.digest}:
            raise Damaged(f"{self.protocol_file} is not the protocol that these runs followed. Put it back.")
        return results

    def save_run(self, name: str, result: RunResult, snapshots: Snapshots) -> None:
        """Stores a run's snapshots and result. The result comes last, so a run that has one is whole."""
        runs = make_private_folder(self.path / "runs")
        for village, snapshot in snapshots.items():
            (runs / f"{village}.tar.gz").write_bytes(snapshot)
        write_private(runs / f"{name}.json", result.model_dump_json(indent=1), mode=0o644)
