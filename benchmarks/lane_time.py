"""What real models make of their lane time, on Ollama."""

import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dotenv

from benchmarks.driving import VILLAGE, Figure, records_of, turns_of, village
from benchmarks.targets import Measure

_TURNS_EACH = 12


def _starter(model: str) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="village-bench-"))
    environment = os.environ | {"VILLAGE_ROOT": str(folder / "root")}
    subprocess.run([VILLAGE, "init", "--model", model], cwd=folder, env=environment, check=True, capture_output=True)
    return folder / ".env"


def _count_useful(turns: list[dict[str, Any]]) -> int:
    """Carried out, and neither `idle`, bare prose, nor something that the resident had done before."""
    done = [turn for turn in turns if turn["outcome"] == "ok" and not turn["call"]["prose"]]
    return len({(turn["resident"], json.dumps(turn["action"])) for turn in done if turn["action"]["action"] != "idle"})


def _run(env: Path, turns_each: int) -> tuple[float, float, str]:
    """Useful decisions per lane-minute, the median seconds of reading, and both in words."""
    village("run", "--turns", turns_each, "--no-observers", "--env", env)
    turns = turns_of(env)
    minutes = sum(record["call"]["seconds"] for record in (*turns, *records_of(env, "memory", "asides"))) / 60
    reading = statistics.median(turn["call"]["reading_seconds"] for turn in turns if turn["call"]["reading_seconds"])
    tokens = statistics.median(turn["call"]["prompt_tokens"] for turn in turns if turn["call"]["prompt_tokens"])
    words = f"{_count_useful(turns)} useful of {len(turns)} in {minutes:.1f} lane-minutes; "
    return _count_useful(turns) / minutes, reading, words + f"{reading:.2f} s to read {tokens:g} tokens; {env}"


def measure_against_reference() -> Iterator[Measure | Figure]:
    ours, theirs = _starter("smollm2-360m"), _starter("smollm2-360m")
    village("policy", "apply", "reference", "--env", theirs)
    (rate, reading, words), (their_rate, their_reading, their_words) = (
        _run(env, _TURNS_EACH) for env in (ours, theirs)
    )
    yield from (("The default", words), ("The reference preset", their_words))
    if their_rate:
        yield Measure("Useful decisions per lane-minute, against the reference", rate / their_rate, "at least", 5)
    yield Measure("Time spent reading, against the reference", reading / their_reading, "at most", 0.2)


def measure_sharing() -> Iterator[Measure | Figure]:
    for in_a_row in (1, 4, 8):
        env = _starter("smollm2-135m")
        for number in (2, 3):
            dotenv.set_key(env, f"OLLAMA_AGENT_{number}_URL", dotenv.get_key(env, "OLLAMA_AGENT_1_URL") or "")
        env.with_name("runtime-policy.local.json").write_text(json.dumps({"turns_in_a_row": in_a_row}))
        _run(env, 16)
        calls = [turn["call"] for turn in turns_of(env)]
        reading = statistics.fmean(call["reading_seconds"] or 0 for call in calls)
        waited = max(call["waited_seconds"] for call in calls)
        yield (
            f"Three on one lane, {in_a_row} in a row",
            f"{reading:.1f} s of reading a turn; longest wait {waited:.0f} s",
        )


def measure_probe(env: Path | None = None) -> Iterator[Measure | Figure]:
    env, right = env or _starter("smollm2-1.7b"), []
    for name, presets in (("a schema", ()), ("free text", ("--preset", "free-text"))):
        said = village("probe", "--half", "reported", *presets, "--json", "--env", env)
        env.with_name(f"{name}.json").write_text(said)
        scores = json.loads(said)["scores"]
        right.append(scores["all"]["right"]["value"])
        shares = (
            f"{key} {score['value']:.2f} ({score['low']:.2f} to {score['high']:.2f})"
            for key, score in scores["all"].items()
        )
        yield f"The probe with {name}", f"{', '.join(shares)}; {env.parent}"
        yield "Right, by kind", ", ".join(f"{kind} {score['right']['value']:.0%}" for kind, score in scores.items())
    yield Measure("Right on the probe, 1.7B (%)", 100 * right[0], "at least", 75)
    if right[1]:
        yield Measure("Right with a schema, against free text", right[0] / right[1], "at least", 1)
