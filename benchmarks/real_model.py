"""A starter village on a real model: are its decisions valid, what does it do, and what do its prompts cost?"""

import json
import os
import statistics
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks.driving import VILLAGE, Figure, records_of, turns_of, village


def measure(model: str, turns: int) -> Iterator[Figure]:
    folder = Path(tempfile.mkdtemp(prefix="village-bench-"))
    env, os.environ["VILLAGE_ROOT"] = folder / ".env", str(folder / "root")
    village("init", "--model", model, "--env", env)
    subprocess.run([VILLAGE, "run", "--turns", str(turns), "--env", env], check=True)
    yield from summarise(env)


def summarise(env: Path) -> Iterator[Figure]:
    turns = turns_of(env)
    yield from _count_actions(turns)
    yield from _count_work(env)
    yield from _count_programs(env, turns)
    yield from _count_memories(env, len(turns))
    yield from _measure_prompts(turns)
    yield "To read the transcript", f"village logs -n 1000 --env {env}"


def _count_actions(turns: list[dict[str, Any]]) -> Iterator[Figure]:
    outcomes = Counter(turn["outcome"] for turn in turns)
    yield "Valid decisions", _format_share(outcomes["ok"] + outcomes["refused"], len(turns))
    yield "Outcomes", _format_counts(outcomes)
    yield "Refusals, of the valid", _format_share(outcomes["refused"], outcomes["ok"] + outcomes["refused"])
    yield "Of those, repeats", str(sum(turn["outcome"] == "refused" and "a repeat" in turn["result"] for turn in turns))
    done = [turn for turn in turns if turn["outcome"] == "ok"]
    distinct = {(turn["resident"], json.dumps(turn["action"])) for turn in done}
    yield (
        "Carried out, though the resident had done just that before",
        _format_share(len(done) - len(distinct), len(done)),
    )
    yield "Actions carried out", _format_counts(Counter(_name_action(turn["action"]) for turn in done))
    commands = [turn for turn in done if turn["action"]["action"] == "execute_bash"]
    yield (
        "Commands that exited with 0",
        _format_share(sum("exit code 0." in turn["result"] for turn in commands), len(commands)),
    )


def _count_work(env: Path) -> Iterator[Figure]:
    artifacts = records_of(env, "artifacts", "--json")
    yield "Artifacts registered", str(len(artifacts))
    yield "Artifacts by latest verdict", _format_counts(Counter(artifact["state"] for artifact in artifacts))
    yield "Artifacts adopted", str(sum(bool(artifact["adopters"]) for artifact in artifacts))
    yield "Artifacts with a parent", str(sum(bool(artifact["parent"]) for artifact in artifacts))
    for kind in ("tasks", "teams"):
        yield kind.title(), _format_counts(Counter(item["state"] for item in records_of(env, kind, "--json")))


def _count_programs(env: Path, turns: list[dict[str, Any]]) -> Iterator[Figure]:
    (metrics,) = records_of(env, "metrics", "--by", "village", "--json")
    for name in ("programs_verified", "programs_relying", "longest_chain", "lane_minutes_per_program"):
        yield name.replace("_", " ").capitalize(), str(metrics[name])
    verified = [artifact for artifact in records_of(env, "artifacts", "--json") if artifact["state"] == "verified"]
    purposes = {artifact["purpose"].lower().rstrip(".") for artifact in verified if artifact["form"] == "program"}
    yield "Different purposes among the verified programs", str(len(purposes))
    reading = defaultdict(list)
    for resident in {turn["resident"] for turn in turns}:
        for before, after in pairwise(turn for turn in turns if turn["resident"] == resident):
            if before["episode"] == after["episode"] and before["outcome"] == "ok" and after["call"]["reading_seconds"]:
                has_worked = _name_action(before["action"]) in ("build", "artifact_operation verify")
                reading["a work call" if has_worked else "any other turn"].append(after["call"]["reading_seconds"])
    for name, seconds in reading.items():
        yield f"Reading the prompt after {name}, median of {len(seconds)}", f"{statistics.median(seconds):.1f} s"


def _count_memories(env: Path, decisions: int) -> Iterator[Figure]:
    saved = [event["data"] for event in records_of(env, "events") if event["kind"] == "memory.saved"]
    yield "Memories", _format_counts(Counter(memory["standing"] for memory in saved))
    calls = Counter(aside["call"]["purpose"] for aside in records_of(env, "memory", "asides"))
    yield (
        "Lane calls that were no decisions",
        f"{_format_share(calls.total(), calls.total() + decisions)}: {_format_counts(calls)}",
    )
    yield (
        "Versions of digests",
        _format_counts(Counter(digest["how"] for digest in records_of(env, "memory", "digests", "--json"))),
    )


def _measure_prompts(turns: list[dict[str, Any]]) -> Iterator[Figure]:
    """Tokens are the lane's own counts. Only Ollama says how long it read."""
    by_resident = defaultdict(list)
    for turn in turns:
        if turn["call"]["prompt_tokens"]:
            by_resident[turn["resident"]].append(turn)
    pairs = [pair for own in by_resident.values() for pair in pairwise(own)]
    appended = [(before["call"], after["call"]) for before, after in pairs if before["episode"] == after["episode"]]
    firsts = [own[0]["call"] for own in by_resident.values()]
    later = [after["call"]["prompt_tokens"] for before, after in pairs if before["episode"] != after["episode"]]
    yield "Largest first prompt", f"{max(call['prompt_tokens'] for call in firsts)} tokens"
    yield "Largest later opening", f"{max(later)} tokens" if later else "none"
    added = statistics.median(after["prompt_tokens"] - before["prompt_tokens"] for before, after in appended)
    yield "Added per turn, median", f"{added:g} tokens"
    yield "Turns that only append, first turns included", _format_share(len(appended), len(turns))
    for name, calls in (("a first prompt", firsts), ("an appended prompt", [after for _, after in appended])):
        if seconds := [call["reading_seconds"] for call in calls if call["reading_seconds"]]:
            yield f"Reading {name}, median", f"{statistics.median(seconds):.1f} s"


def _name_action(action: dict[str, Any]) -> str:
    return " ".join(action[tag] for tag in ("action", "operation") if tag in action)


def _format_share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.1%})"


def _format_counts(counter: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counter.most_common()) or "none"
