"""Hands out runs so that no lane is overbooked, and keeps what comes back."""

import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass, field
from datetime import timedelta

from village.console.output import say
from village.lab.study.folder import StudyFolder
from village.lab.study.jobs import RunResult, StudyJob
from village.lab.study.pools import Pool, RunFuture

_ATTEMPTS = 3
_POLL_SECONDS = 5


def _list_endpoints(job: StudyJob) -> set[str]:
    return {lane.endpoint for lane in job.protocol.list_real_lanes(job.arm).values()}


def estimate_time_left(seconds_so_far: float, finished: int, to_do: int, at_once: int) -> timedelta:
    """Returns how long the other runs will take, at the pace so far."""
    seconds_per_run = seconds_so_far / max(finished, at_once)  # the first runs end at about the same time
    return timedelta(seconds=round(seconds_per_run * (to_do - finished)))


@dataclass
class Dispatcher:
    """Gives the waiting runs to a pool, and stores their results in the study's folder."""

    pool: Pool
    folder: StudyFolder
    waiting: list[StudyJob]
    failures: dict[str, list[str]]
    """The earlier failures of each run, by its name."""
    _running: dict[RunFuture, StudyJob] = field(default_factory=dict)
    _losses: Counter[str] = field(default_factory=Counter)

    def run(self, total: int) -> None:
        """Does every waiting run and prints the progress. `total` includes the runs that were done before."""
        began = time.monotonic()
        to_do = len(self.waiting)
        most_at_once = 1
        for finished, (job, result) in enumerate(self._collect_results(), 1):
            most_at_once = max(most_at_once, len(self._running) + 1)
            time_left = estimate_time_left(time.monotonic() - began, finished, to_do, most_at_once)
            ending = f"failed: {result.failure}" if result.failure else f"took {result.seconds:.0f} s."
            forecast = f" About {time_left} left." if finished < to_do else ""
            say(f"[{total - to_do + finished}/{total}] {job.name} {ending}{forecast}")

    def _collect_results(self) -> Iterator[tuple[StudyJob, RunResult]]:
        """Yields each run as it ends. One whose worker is lost starts again, up to a limit."""
        while self.waiting or self._running:
            self._hand_out()
            for future in wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done:
                job = self._running.pop(future)
                earlier = self.failures.setdefault(job.name, [])
                if not future.exception():
                    result, snapshots = future.result()
                else:
                    self._losses[job.name] += 1
                    lost = f"Its worker was lost ({type(future.exception()).__name__})."
                    if self._losses[job.name] < _ATTEMPTS:
                        say(f"{job.name} starts again. {lost}")
                        earlier.append(lost)
                        self.waiting.insert(0, job)
                        continue
                    result = job.make_empty_result().model_copy(update={"failure": lost})
                    snapshots = {}
                self.folder.save_run(job.name, result.model_copy(update={"earlier_failures": earlier}), snapshots)
                yield job, result

    def _hand_out(self) -> None:
        """Submits each waiting run for which there is a free worker and a free slot on all of its lanes."""
        self.pool.check([_list_endpoints(job) for job in (*self._running.values(), *self.waiting)])
        booked = Counter(endpoint for job in self._running.values() for endpoint in _list_endpoints(job))
        workers = self.pool.count_workers()
        for job in list(self.waiting):
            if len(self._running) >= workers:
                return
            if all(booked[endpoint] < self._count_slots(job, endpoint) for endpoint in _list_endpoints(job)):
                booked.update(_list_endpoints(job))
                self.waiting.remove(job)
                self._running[self.pool.submit(job, _list_endpoints(job))] = job

    def _count_slots(self, job: StudyJob, endpoint: str) -> int:
        """Returns how many runs a lane takes at once: what the pool says, or else the least that is stated."""
        stated = (lane.slots for lane in job.protocol.lanes.values() if lane.endpoint == endpoint and not lane.script)
        return self.pool.count_slots(endpoint) or min(stated)
