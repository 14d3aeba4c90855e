"""Compares each arm with the first. One run is one observation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, variance

from scipy import special  # `scipy.stats` calls the same functions, and takes a second to import

LEVEL = 0.05
POWER = 0.8


@dataclass(frozen=True)
class IntervalEstimate:
    """A value, with its confidence interval if one can be given."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Comparison:
    """How an arm differs from the control in one measure."""

    difference: IntervalEstimate | None = None
    effect: IntervalEstimate | None = None
    """Hedges' g, with an interval from the noncentral t."""
    p: float | None = None
    """The corrected p-value, or None if there are too few runs, or no variation among them."""

    @property
    def differs(self) -> bool:
        return self.p is not None and self.p < LEVEL


def _has_variation(values: Sequence[float]) -> bool:
    """Says whether the values differ by more than rounding."""
    return len(values) > 1 and not math.isclose(min(values), max(values), abs_tol=1e-12)


def _add_interval(value: float, error: float, degrees_of_freedom: float, level: float) -> IntervalEstimate:
    """Returns a value with its interval, from its standard error and Student's t."""
    margin = -float(special.stdtrit(degrees_of_freedom, level / 2)) * error
    return IntervalEstimate(value, value - margin, value + margin)


def estimate_mean(values: Sequence[float]) -> IntervalEstimate | None:
    """Estimates the mean, with a 95% interval if the values vary. Returns None if there are no values."""
    if not _has_variation(values):
        return IntervalEstimate(fmean(values)) if values else None
    return _add_interval(fmean(values), math.sqrt(variance(values) / len(values)), len(values) - 1, LEVEL)


def compare(control: Sequence[float], other: Sequence[float], comparisons: int) -> Comparison:
    """Compares an arm with the control by Welch's test, corrected for the number of `comparisons`.

    Bonferroni's correction holds for the intervals too, so they never disagree with the verdict.
    """
    if not (control and other):
        return Comparison()
    difference = fmean(other) - fmean(control)
    arms = (control, other)
    runs = len(control) + len(other)
    if min(map(len, arms)) < 2 or not _has_variation([*control, *other]):
        return Comparison(IntervalEstimate(difference))
    if not any(map(_has_variation, arms)):
        # There is no t. Of all the ways to divide the runs between the arms, two separate them this well.
        return Comparison(IntervalEstimate(difference), p=min(2 / math.comb(runs, len(control)) * comparisons, 1))
    squared_errors = [variance(arm) / len(arm) for arm in arms]
    error = math.sqrt(sum(squared_errors))
    level = LEVEL / comparisons
    degrees_of_freedom = error**4 / sum(
        part**2 / (len(arm) - 1) for part, arm in zip(squared_errors, arms, strict=True)
    )
    pooled = math.sqrt(sum(variance(arm) * (len(arm) - 1) for arm in arms) / (runs - 2))
    unit = (1 - 3 / (4 * runs - 9)) / pooled
    shifts = (
        float(special.nctdtrinc(degrees_of_freedom, tail, difference / error)) for tail in (1 - level / 2, level / 2)
    )
    return Comparison(
        _add_interval(difference, error, degrees_of_freedom, level),
        IntervalEstimate(unit * difference, *(unit * error * shift for shift in shifts)),
        min(2 * float(special.stdtr(degrees_of_freedom, -abs(difference) / error)) * comparisons, 1),
    )


def find_smallest_effect(replicates: int, comparisons: int) -> float | None:
    """Returns the difference, in standard deviations, that a t-test of two such arms finds with `POWER`."""
    if replicates < 2:
        return None
    degrees_of_freedom = 2 * replicates - 2
    critical = -special.stdtrit(degrees_of_freedom, LEVEL / comparisons / 2)
    return float(special.nctdtrinc(degrees_of_freedom, 1 - POWER, critical)) * math.sqrt(2 / replicates)


def format_number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 9) + 0:.3g}"
