"""Renders reports, each as one HTML file with no script and nothing to fetch."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from village import __version__
from village.lab.study.analysis import Analysis, MeasureFinding
from village.lab.study.preflight import describe_limits
from village.lab.study.protocol import Arm, Protocol, build_resident
from village.lab.study.solving import summarise_solving
from village.lab.study.statistics import IntervalEstimate, format_number
from village.runner.admin.changes import dump_for_record


@dataclass(frozen=True)
class Axis:
    """The range of a chart's axis."""

    low: float
    high: float

    @classmethod
    def over(cls, values: Iterable[float]) -> "Axis":
        """Returns an axis that spans the values and zero."""
        with_zero = [*values, 0.0]
        low = min(with_zero)
        high = max(with_zero)
        return cls(low, high if high > low else 1)

    def share(self, value: float) -> float:
        """Returns how far along the axis a value lies, from 0 to 1."""
        return (value - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[float]:
        """The round values at which the axis is labelled."""
        step = 10.0 ** int(f"{(self.high - self.low) / 2:e}".partition("e")[2])
        step *= next(factor for factor in (1, 2, 5, 10) if (self.high - self.low) / (step * factor) <= 6)
        return [n * step for n in range(int(self.low / step), int(self.high / step + 1e-9) + 1)]


def _fit_axis(finding: MeasureFinding) -> Axis:
    """Returns an axis that spans every value and interval of a finding."""
    means = [sample.mean for sample in finding.samples if sample.mean]
    ends = [end for mean in means for end in (mean.low, mean.high) if end is not None]
    return Axis.over([*ends, *(value for sample in finding.samples for value in sample.values)])


def _format_estimate(estimate: IntervalEstimate | None) -> str:
    if not estimate or estimate.low is None:
        return format_number(estimate.value if estimate else None)
    return f"{format_number(estimate.value)} ({format_number(estimate.low)} to {format_number(estimate.high)})"


def render(template: str, **values: Any) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "number": format_number,
        "estimate": _format_estimate,
        "axis": Axis.over,
        "finding_axis": _fit_axis,
    }
    return environment.get_template(template).render(version=__version__, **values)


def _flatten_conditions(protocol: Protocol, arm: Arm) -> dict[str, Any]:
    """Returns all of an arm's conditions in one mapping, with each resident's traits as `NAME/TRAIT`."""
    genomes = {
        member.name: dump_for_record(build_resident(protocol.lanes[member.lane], member, 0)) for member in arm.residents
    }
    traits = {f"{name}/{key}": value for name, genome in genomes.items() for key, value in genome.items()}
    start = arm.model_dump(include={"constitution", "snapshot", "files"}) | {"apart": arm.apart}
    return arm.policy | arm.settings | arm.options | start | traits


def _find_changes(control: dict[str, Any], arm: dict[str, Any]) -> dict[str, Any]:
    """Returns the conditions in which an arm differs from the control. A trait counts only if both have it."""
    keys = [key for key in control | arm if "/" not in key or (key in arm and key in control)]
    return {key: arm.get(key) for key in keys if arm.get(key) != control.get(key)}


def render_study_report(analysis: Analysis) -> str:
    arms = [_flatten_conditions(analysis.protocol, arm) for arm in analysis.protocol.arms]
    changes = [_find_changes(arms[0], arm) for arm in arms]
    return render(
        "study.html",
        analysis=analysis,
        protocol=analysis.protocol,
        changes=changes,
        solving=summarise_solving(analysis),
        run_limits=describe_limits(analysis.protocol),
    )
