import random

import pytest

from tests.lab.protocols import write
from village.lab.study.analysis import Analysis
from village.lab.study.jobs import RunResult
from village.lab.study.loader import Overrides, load
from village.lab.study.reports import render_study_report
from village.lab.study.statistics import compare

ONE, OTHER = [3, 5, 4, 6, 2], [9, 7, 12, 8, 15, 10]


def test_it_is_welchs_test_with_bonferronis_correction():
    from scipy import stats  # at the top, it would cost every worker a second

    found, expected = compare(ONE, OTHER, 4), stats.ttest_ind(OTHER, ONE, equal_var=False)
    assert found.p == pytest.approx(4 * expected.pvalue)
    assert (found.difference.low, found.difference.high) == pytest.approx(expected.confidence_interval(1 - 0.05 / 4))
    assert found.effect.value == pytest.approx(2.32, abs=0.01)


def test_alike_arms_rarely_differ_in_any_of_their_measures():
    chance = random.Random(0)

    def study():
        arms = ([[chance.gauss(0, 1) for _ in range(6)] for _ in range(2)] for _ in range(4))
        return any(compare(*pair, 4).differs for pair in arms)

    assert 0.02 < sum(study() for _ in range(400)) / 400 < 0.08


@pytest.mark.parametrize(
    ("one", "other"), [([1], [5]), ([], [1, 2]), ([1, 1, 1], [1, 1, 1]), ([0.3, 0.3], [0.1 + 0.2] * 2)]
)
def test_nothing_is_claimed_without_variation(one, other):
    assert compare(one, other, 1).p is None


def test_constant_arms_differ_only_with_enough_runs():
    assert [compare([0] * runs, [1] * runs, 1).p for runs in (3, 5)] == pytest.approx([0.1, 2 / 252])


@pytest.mark.parametrize("other", [[50, 51, 52, 49, 48], [0, 1, 0, 2, 0], [2, 3, 2, 4, 1], [-3, -4, -3, -4, -3]])
def test_the_interval_of_the_effect_agrees_with_the_verdict(other):
    found = compare([0] * 5, other, 8)
    assert found.effect.low < found.effect.value < found.effect.high
    assert (found.effect.low * found.effect.high > 0) == found.differs


def test_the_report_warns_and_keeps_failed_runs_and_text_as_text(tmp_path):
    def result(arm, number, posts, **more):
        values = {"posts": posts, "new_work_share": None}
        fields = {"deeds": f"{arm}{posts}", "models": {"m": [arm]}, "values": values} | more
        return f"{arm}-{number}", RunResult(arm=arm, replicate=number, seed=number, source="", protocol="", **fields)

    results = dict(
        [
            *(result("one", n, x) for n, x in enumerate(ONE, 1)),
            *(result("other", n, x) for n, x in enumerate([50, 50, 51], 1)),
        ]
    )
    results |= [result("other", 4, 0, failure="<script>it broke")]
    page = render_study_report(Analysis(load(write(tmp_path), Overrides(replicates=5)), results))
    for said in (
        "posts is higher in other than in one",
        "1 runs have not been done",
        "in no comparison: other-4",
        "&lt;script&gt;it broke",
        "other has too few replicates: 3",
        "other has identical replicates: 2 of 3",
        "new_work_share is not tested in other",
        "m changed behind its tag",
    ):
        assert said in page
    assert (page.count("<svg"), page.count("<circle")) == (2, 8)
    assert not [part for part in ("<b>", "<script", "one has", "src=", "href=") if part in page]
