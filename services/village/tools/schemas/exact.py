"""The requests and the answer of the calculators."""

from typing import ClassVar, Literal

from pydantic import BaseModel, Field

from village.contracts.actions import Words, words
from village.tools.schemas.base import ToolAction


class CalcOperation(ToolAction):
    """The base class of the requests to the calculators."""

    action: Literal["calc_operation"] = "calc_operation"
    operation: str


class Calc(CalcOperation):
    """Do exact arithmetic."""

    operation: Literal["calc"] = "calc"
    expression: Words = words(500, "arithmetic")

    whole_fields: ClassVar[tuple[str, ...]] = ("expression",)


class UnitConvert(CalcOperation):
    """Convert units."""

    operation: Literal["unit_convert"] = "unit_convert"
    value: int | float = Field(description="number")
    from_unit: Words = words(60, "unit")
    to_unit: Words = words(60, "unit")


class SubnetInfo(CalcOperation):
    """Describe an IPv4 or IPv6 subnet."""

    operation: Literal["subnet_info"] = "subnet_info"
    cidr: Words = words(60, "address/prefix")


class HashDigest(CalcOperation):
    """Hash text."""

    operation: Literal["hash_digest"] = "hash_digest"
    text: str = Field(max_length=100_000, description="text")
    algorithm: Literal["sha256", "sha512", "sha1", "md5", "sha3_256", "blake2b"] = "sha256"

    whole_fields: ClassVar[tuple[str, ...]] = ("text",)


class StatsSummary(CalcOperation):
    """Summarise numbers."""

    operation: Literal["stats_summary"] = "stats_summary"
    numbers: list[int | float] = Field(min_length=1, max_length=10_000, description="numbers")


OPERATIONS = (Calc, UnitConvert, SubnetInfo, HashDigest, StatsSummary)


class ExactAnswer(BaseModel):
    """Values are text, so that no reader's floats round them."""

    text: str
    values: dict[str, str]
