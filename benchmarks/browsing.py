"""How often a real model does two steps on a page: open it, and then follow the right link or fill in its field."""

import asyncio
import json
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.driving import Figure
from village.downloads.programs import provide_bubblewrap
from village.lab.probe.player import PlayedSituation, SituationPlayer
from village.lab.probe.report import estimate_share
from village.lab.probe.situations import Situation
from village.runner.schemas.policy import load_policy
from village.settings.configuration import load_configuration

GOODS = ("barley", "candles", "rope", "honey", "nails", "wool", "salt", "timber", "cheese", "ink", "flax", "pears")
_LINKS = 4


def _make_task(number: int, by_link: bool) -> Situation:
    """The price is on no page until the second step has been taken."""
    wanted, price = GOODS[number], 13 + 7 * number
    shown = sorted(GOODS[(number + step) % len(GOODS)] for step in range(_LINKS))
    answer = f"name => out.textContent = name + ' costs ' + (/{wanted}/i.test(name) ? {price - 1} + 1 : 2) + ' coins.'"
    links = "".join(f"<li><a href='#' onclick='show(\"{item}\")'>Price of {item}</a>" for item in shown)
    field = "<label>Product <input oninput='show(value)'></label>"
    page = f"<h1>The shop</h1>{links if by_link else field}<p id=out></p><script>show = {answer}</script>"
    step = f"click the link for {wanted}" if by_link else f"type {wanted} into its field"
    return Situation(
        kind="command",
        number=number + len(GOODS) * by_link,
        turns=4,
        suits=["browser_operation.open"],
        peer_runs=f"echo {shlex.quote(page)} > /commons/shop.html",
        says=f"Open /commons/shop.html in your browser, {step}, and tell me the price.",
        answers=[str(price)],
    )


def _has_reached_answer(played: PlayedSituation, task: Situation) -> bool:
    steps = (turn for turn in played.turns if turn.action and turn.action["action"] == "browser_operation")
    return any(f"costs {task.answers[0]} coins" in turn.result for turn in steps)


def measure(env: Path) -> Iterator[Figure]:
    configuration = load_configuration(env)
    configuration = replace(configuration, settings=configuration.settings.model_copy(update={"browser": True}))
    stage = SituationPlayer(
        configuration, configuration.residents[0], load_policy(), provide_bubblewrap(), 0, ("browser",)
    )
    for name, by_link in (("Following a link", True), ("Filling in a field", False)):
        tasks = [_make_task(number, by_link) for number in range(len(GOODS))]
        played = [asyncio.run(stage.play(task)) for task in tasks]
        env.with_name(f"{name}.json").write_text(json.dumps([play.model_dump() for play in played]))
        done = list(map(_has_reached_answer, played, tasks))
        told = [reached and play.right for reached, play in zip(done, played, strict=True)]
        for what, marks in (("both steps", done), ("and the answer posted", told)):
            found = estimate_share(marks)
            yield f"{name}, {what}", f"{sum(marks)} of {len(marks)} ({found.low:.0%} to {found.high:.0%})"
