"""Reads a file of cases, which is JSON Lines."""

from pathlib import Path

from village.commons.schemas.tasks import find_fault_in_cases
from village.contracts.example_lines import parse_examples
from village.contracts.programs import Example
from village.core.errors import BadSettings
from village.core.files import read_typed_file


def read_cases(path: Path) -> list[Example]:
    try:
        cases = parse_examples(read_typed_file(path))
    except ValueError as problem:
        raise BadSettings(path, [str(problem)]) from None
    if fault := find_fault_in_cases(cases):
        raise BadSettings(path, [fault])
    return cases
