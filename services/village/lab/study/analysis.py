"""Works out what a study's results show, and what should make a reader wary of that."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from village.lab.study.jobs import RunResult
from village.lab.study.measures import find_measure
from village.lab.study.protocol import Protocol
from village.lab.study.statistics import Comparison, IntervalEstimate, compare, estimate_mean, format_number

FEW_REPLICATES = 5


@dataclass(frozen=True)
class ArmSample:
    """One arm's values of one measure, with their mean and, unless it is the control, their comparison."""

    arm: str
    values: list[float]
    mean: IntervalEstimate | None
    against_control: Comparison | None


@dataclass(frozen=True)
class MeasureFinding:
    """What one measure showed in each arm."""

    measure: str
    about: str
    samples: list[ArmSample]


@dataclass(frozen=True)
class Analysis:
    """Compares each arm of a study with the first, which is the control. `results` is by the run's name."""

    protocol: Protocol
    results: dict[str, RunResult]

    def compare_arms(self) -> Iterator[MeasureFinding]:
        for name in self.protocol.measures:
            arms = [
                [value for value in (run.values[name] for run in self.list_completed(arm.name)) if value is not None]
                for arm in self.protocol.arms
            ]
            compared = [None, *(compare(arms[0], values, self.protocol.comparisons) for values in arms[1:])]
            samples = [
                ArmSample(arm.name, values, estimate_mean(values), comparison)
                for arm, values, comparison in zip(self.protocol.arms, arms, compared, strict=True)
            ]
            yield MeasureFinding(name, find_measure(name, self.protocol).about, samples)

    @property
    def shows_a_difference(self) -> bool:
        samples = (sample for finding in self.compare_arms() for sample in finding.samples)
        return any(sample.against_control and sample.against_control.differs for sample in samples)

    def state_answers(self) -> Iterator[str]:
        """Yields the answer: a sentence for each arm on the first measure, and one for each further difference."""
        if not self.has_results:
            yield "There is no result, since too few runs were completed to compare any arm with the control."
            return
        control = self.protocol.arms[0].name
        for number, finding in enumerate(self.compare_arms()):
            for sample in finding.samples:
                if sample.against_control and (number == 0 or sample.against_control.differs):
                    yield _state_answer(finding.measure, sample.arm, control, sample.against_control)
        if not self.shows_a_difference:
            yield "No difference was shown, which is not to say that there is none."

    def describe_validity(self, arm: str) -> str:
        """Returns how many of an arm's turns gave a decision, in failed runs too."""
        runs = [run for run in self.results.values() if run.arm == arm and run.valid_turns is not None]
        valid = sum(run.valid_turns or 0 for run in runs)
        turns = sum(run.turns for run in runs)
        return f"{valid / turns:.0%} ({valid} of {turns})" if turns else "not counted"

    @property
    def has_results(self) -> bool:
        """Whether the control and at least one other arm have a completed run."""
        control, *others = (bool(self.list_completed(arm.name)) for arm in self.protocol.arms)
        return control and any(others)

    def list_warnings(self) -> Iterator[str]:
        """Yields each reason to be wary of the results."""
        protocol = self.protocol
        results = self.results.values()
        if missing := protocol.replicates * len(protocol.arms) - len(results):
            yield f"{missing} runs have not been done. Stopping a study once it looks right makes false findings."
        if failed := [name for name, run in self.results.items() if run.failure]:
            yield f"Failed, and in no comparison: {', '.join(failed)}. If the arm caused that, the rest are biased."
        if scripted := [name for name, lane in protocol.lanes.items() if lane.script]:
            yield f"Scripted lanes ({', '.join(scripted)}) show that a protocol runs, and nothing about models."
        for arm in protocol.arms:
            completed = self.list_completed(arm.name)
            count = len(completed)
            distinct = len({run.deeds for run in completed})
            if count < FEW_REPLICATES:
                yield f"{arm.name} has too few replicates: {count}. Below {FEW_REPLICATES}, only huge effects show."
            if distinct < count:
                yield f"{arm.name} has identical replicates: {distinct} of {count} are distinct. Is the temperature 0?"
        for finding in self.compare_arms():
            untested = [
                sample.arm for sample in finding.samples if sample.against_control and sample.against_control.p is None
            ]
            if untested:
                yield f"{finding.measure} is not tested in {', '.join(untested)}: too few values, or all the same."
        for name, run in self.results.items():
            yield from (f"{name} has no {measure}: {why}." for measure, why in run.command_failures.items())
        budget = protocol.budget_tokens or 0
        if short := [name for name, run in self.results.items() if not run.failure and (run.tokens or 0) < budget]:
            yield f"The budgets were not equal, since the rounds ran out first in {', '.join(short)}. Raise `rounds`."
        if len({run.source for run in results}) > 1:
            yield "The code changed while the study ran."
        digests = defaultdict[str, set[str]](set)
        for model, seen in (pair for run in results for pair in run.models.items()):
            digests[model].update(seen)
        yield from (f"{model} changed behind its tag." for model, seen in digests.items() if len(seen) > 1)

    def list_completed(self, arm: str) -> list[RunResult]:
        return [run for run in self.results.values() if run.arm == arm and not run.failure]


def _state_answer(measure: str, arm: str, control: str, comparison: Comparison) -> str:
    """Returns one sentence with the difference, its interval, the effect size and the corrected p."""
    difference = comparison.difference
    if not difference:
        return f"{measure} has no value in {arm} or in {control}, so they cannot be compared."
    details = []
    if difference.low is not None and comparison.effect:
        details.append(f"95% interval {format_number(difference.low)} to {format_number(difference.high)}")
        details.append(f"Hedges' g {format_number(comparison.effect.value)}")
    else:
        details.append("no interval or effect size, since the runs are too few or too alike")
    details.append("not tested" if comparison.p is None else f"corrected p = {comparison.p:.2g}")
    direction = "higher" if difference.value > 0 else "lower"
    verdict = f"{measure} is {direction} in {arm} than in {control}" if comparison.differs else "it may be chance"
    figures = f"{format_number(difference.value)} ({'; '.join(details)})"
    return f"The difference in {measure}, {arm} minus {control}, is {figures}, so {verdict}."
