"""Holding items out, scoring replies to them, and making up inputs for a program."""

import random

import pytest

from village.contracts.models import Gain
from village.contracts.programs import Example
from village.core.errors import Refused
from village.sandbox.training.drawing import vary_inputs
from village.sandbox.training.items import evaluate, split_items


def examples(count, answer=str):
    return [Example(input=f"item {number}", output=answer(number)) for number in range(count)]


def test_no_input_is_both_trained_on_and_held_out_however_it_is_spelt():
    respelt = [Example(input=f" ITEM\t{number}\n", output="other") for number in range(400)]
    items = split_items(examples(400) + respelt, seed=1)
    assert (len(items.training), len(items.held_out)) == (300, 100)
    assert sorted(int(item.output) for item in items.training + items.held_out) == list(range(400))


def test_the_seed_decides_the_split_and_the_digest():
    first, again, other = (split_items(examples(2000), seed) for seed in (1, 1, 2))
    assert first.digest() == again.digest() != other.digest()
    assert len(first.held_out) == 250


@pytest.mark.parametrize("data", [[], examples(99), examples(1) * 500, examples(500, lambda number: " ")])
def test_too_few_items_are_refused(data):
    with pytest.raises(Refused, match="too few to evaluate"):
        split_items(data, seed=1)


def test_a_child_that_always_gives_the_most_common_answer_is_not_better():
    items = split_items(examples(800, lambda number: "no" if number % 10 else "yes"), seed=1)
    evaluation = evaluate(items, ["no"] * 200, ["Perhaps."] * 200)
    assert evaluation.over_parent.low > 0.8
    assert (evaluation.child_right == evaluation.common_right, evaluation.is_better) == (True, False)


@pytest.mark.parametrize(("parent_right", "is_better"), [(100, True), (198, False), (200, False)])
def test_a_child_must_beat_its_parent_by_more_than_chance(parent_right, is_better):
    items = split_items(examples(800), seed=1)
    answers = [item.output for item in items.held_out]
    parent = answers[:parent_right] + [f"{answer}." for answer in answers[parent_right:]]
    evaluation = evaluate(items, [f" {answer}\n" for answer in answers], parent)
    assert (evaluation.child_right, evaluation.parent_right, evaluation.is_better) == (200, parent_right, is_better)


def test_the_interval_covers_a_true_gain_in_about_95_of_100_trials():
    chance = random.Random(1)
    gains = [
        Gain.measure([chance.random() < 0.6 for _ in range(200)], [chance.random() < 0.5 for _ in range(200)])
        for _ in range(1000)
    ]
    assert 930 <= sum(gain.low <= 0.1 <= gain.high for gain in gains) <= 970


def test_varied_inputs_differ_and_keep_the_form_of_the_known_ones():
    varied = vary_inputs(["12, apple", "7, pear"], 300, random.Random(1))
    assert len(set(varied)) == 300
    assert all(number.isdigit() and word.isalpha() for number, word in (text.split(", ") for text in varied))
    assert vary_inputs(["?!"], 300, random.Random(1)) == ["?!"]
