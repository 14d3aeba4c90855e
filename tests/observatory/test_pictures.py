"""The pictures of what is built on what, of a family of models, and of a best score."""

import re
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.observatory.reading import part_of, words_of
from tests.stage import build, python
from village.core.files import bundled
from village.lab.problems.drawing import draw_tasks
from village.lab.problems.sets import load_problem_set
from village.observatory.pictures.lineage import draw_family, draw_lineage


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.lists(st.integers(1, 15), max_size=3), max_size=15))
def test_each_artifact_stands_right_of_all_that_it_is_built_on_and_covers_no_other(links):
    artifacts = []
    for number, sources in enumerate(links, 1):
        parent, *called = [f"A{source}" for source in sources if source < number] or [None]
        artifacts.append(SimpleNamespace(id=f"A{number}", parent=parent, relies_on=called))
    trees = draw_lineage(artifacts)
    places = {box.key: (tree, x, y) for tree, drawn in enumerate(trees) for box, x, y in drawn.boxes}
    pairs = [
        (source, artifact.id) for artifact in artifacts for source in (artifact.parent, *artifact.relies_on) if source
    ]
    assert places.keys() == {name for pair in pairs for name in pair}
    assert all(places[source][0] == places[target][0] and places[source] < places[target] for source, target in pairs)
    assert all(places[source][1] < places[target][1] for source, target in pairs)
    assert all(place != other for place, other in combinations(places.values(), 2))


def test_a_family_tree_follows_a_descendant_that_trains_a_model_of_its_own():
    def model(number, author):
        training = SimpleNamespace(base="smol")
        return SimpleNamespace(id=f"A{number}", number=number, author=author, parent=None, training=training)

    def resident(name, artifact):
        return SimpleNamespace(id=name, parentage=SimpleNamespace(artifact=artifact))

    # The first trainer now runs on its own grandchild, which must not make a circle.
    (tree,) = draw_family(
        [model(2, "04-kid"), model(1, "01-ada")], [resident("01-ada", "A2"), resident("04-kid", "A1")]
    )
    assert [box.key for box, _, _ in sorted(tree.boxes, key=lambda placed: placed[1])] == [
        "base:smol",
        "A1",
        "04",
        "A2",
        "01",
    ]


@pytest.mark.thorough
async def test_a_scored_task_shows_each_best_score_at_its_time(watched):
    stage = watched.stage
    (request,) = (await draw_tasks(load_problem_set("bin-packing", Path()), 1)).values()
    marks = (await stage.commons.add_commission(request)).scoring
    assert "Best score over time" not in await watched.page("/tasks/T1")
    rules = bundled("config/problems/bin-packing/reference.py").read_text()
    for hours, rule in ((1, "next_fit"), (3, "first_fit_decreasing")):
        stage.wait(hours=hours)
        await stage.does("ada", build("pack.py", "", [], python(rules, f"print({rule}(text))"), task="T1"))
    pages = [await watched.page(path) for path in ("/tasks/T1", "/artifacts/A2")]
    for page in (*pages, part_of(await watched.page("/"), "T1")):
        assert re.findall(r'<circle cx="([\d.]+)%" cy="([\d.]+)%"', page) == [("25.0", "86.0"), ("94.0", "16.0")]
        assert f"A1: {marks.baseline:g} A2: {marks.known_good:g}" in words_of(page)
    assert f"a scorer found every output valid. Its score is {marks.known_good:g}" in words_of(pages[1])
