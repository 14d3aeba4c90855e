"""Any residents do anything in any order. What must hold is worked out from the journal, apart from the shelves."""

import json
import sqlite3
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

import village.commons
from tests.stage import MONDAY_NOON
from village.commons import artifacts, tasks, teams
from village.commons.item_store import ItemWriter
from village.commons.rebuild import check_against_journal
from village.commons.schemas.artifacts import Artifact, NewArtifact, NewVerification, Run
from village.commons.schemas.tasks import CheckTask, ClaimTask, CompleteTask, CreateTask, HandBack, NoteProgress, Task
from village.commons.schemas.teams import CreateSubtask, CreateTeam, JoinTeam, LeaveTeam, ProposeRole, Vote
from village.contracts.bundles import Bundle, File
from village.core.clock import stamp
from village.core.errors import Refused

RESIDENTS = ["01-ada", "02-bo", "03-cy"]
LEASE_SECONDS = 100
WHO, FEW = st.sampled_from(RESIDENTS), st.integers(1, 2)


class Directory:
    def resolve_id(self, key):
        return next((resident for resident in RESIDENTS if resident.startswith(key)), key)


class Society(RuleBasedStateMachine):
    happened = Counter()

    def __init__(self):
        super().__init__()
        self.db, self.now = sqlite3.connect(":memory:"), MONDAY_NOON
        for script in sorted((Path(village.commons.__file__).parent / "migrations").iterdir()):
            self.db.executescript(script.read_text())

    def desk(self, who):
        return ItemWriter(self.db, Directory(), who, stamp(self.now), None)

    def do(self, who, work, *arguments):
        with suppress(Refused), self.db:
            work(self.desk(who), *arguments)

    def events(self, prefix):
        return [
            json.loads(body) for (body,) in self.db.execute("SELECT body FROM events WHERE kind LIKE ?", [f"{prefix}%"])
        ]

    @initialize(steps=st.sampled_from([["claim"], ["claim", "complete"]]))
    def begin_with_something_to_act_on(self, steps):
        self.found_team(RESIDENTS[0], 1)
        self.do(RESIDENTS[1], teams.carry_out, JoinTeam(team="G1"))
        self.propose(RESIDENTS[0], 1, RESIDENTS[1])
        self.post_task(RESIDENTS[0], 1, False)
        self.work(RESIDENTS[1], 1, steps)
        self.register(RESIDENTS[0], 1)

    @rule(seconds=st.sampled_from([60, LEASE_SECONDS, 1800]))
    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)
        self.do("environment", tasks.expire_leases)
        self.do("environment", teams.expire)

    @rule(who=WHO, number=FEW, in_team=st.booleans())
    def post_task(self, who, number, in_team):
        fields = {"title": f"Task {number}", "criterion": "done"}
        self.do(who, tasks.carry_out, CreateSubtask(team="G1", **fields) if in_team else CreateTask(**fields), 1)

    @rule(
        who=WHO,
        number=FEW,
        steps=st.lists(
            st.sampled_from(["claim", "progress", "back", "complete", "verified", "reopened"]), min_size=1, max_size=4
        ),
    )
    def work(self, who, number, steps):
        task = f"T{number}"
        operations = {
            "claim": ClaimTask(task=task),
            "progress": NoteProgress(task=task, progress="some", next_step="more"),
            "back": HandBack(task=task),
            "complete": CompleteTask(task=task, evidence="see"),
        }
        for step in steps:
            operation = operations.get(step) or CheckTask(task=task, evidence="saw", verdict=step)
            self.do(who, tasks.carry_out, operation, LEASE_SECONDS)

    @rule(who=WHO, hours=st.integers(0, 1))
    def found_team(self, who, hours):
        self.do(who, teams.carry_out, CreateTeam(project="p", goal="g", coordination="c", expires_in_hours=hours))

    @rule(who=WHO, number=FEW, kinds=st.lists(st.sampled_from([JoinTeam, LeaveTeam]), min_size=1, max_size=2))
    def come_and_go(self, who, number, kinds):
        for kind in kinds:
            self.do(who, teams.carry_out, kind(team=f"G{number}"))

    @rule(who=WHO, number=FEW, whom=WHO)
    def propose(self, who, number, whom):
        self.do(who, teams.carry_out, ProposeRole(team=f"G{number}", resident=whom, role="scribe", reason="neat"))

    @rule(voters=st.lists(WHO, min_size=2, max_size=5), number=FEW, choice=st.sampled_from(["yes", "no"]))
    def vote(self, voters, number, choice):
        for who in voters:
            self.do(who, teams.carry_out, Vote(motion=f"V{number}", choice=choice))

    @rule(who=WHO, version=FEW)
    def register(self, who, version):
        bundle = Bundle(path="tool", files=[File(path="tool", executable=False, content=b"x" * version)])
        self.do(who, artifacts.register, NewArtifact(bundle=bundle, check="true"))

    @rule(who=WHO, number=FEW, codes=st.tuples(st.integers(0, 1), st.integers(0, 1)))
    def verify(self, who, number, codes):
        whole, emptied = (Run(job="J1", state="exited", exit_code=code) for code in codes)
        self.do(
            who,
            artifacts.record_verification,
            f"A{number}",
            NewVerification(resident=who, whole=whole, emptied=emptied),
        )

    @rule(who=WHO, number=FEW, retires=st.booleans())
    def adopt_or_retire(self, who, number, retires):
        self.do(who, artifacts.retire if retires else artifacts.record_adoption, f"A{number}", "tool")

    @invariant()
    def a_task_has_one_live_claim_and_only_its_holder_finishes_it_and_another_checks(self):
        claims, finished_by = {}, {}
        for event in self.events("task."):
            kind, who, task = event["kind"].removeprefix("task."), event["actor"], event["data"]["task"]
            if kind == "claimed":
                assert task not in claims
                assert task not in finished_by
            if kind in ("progressed", "completed"):
                assert claims[task][0] == who
                assert event["at"] < claims[task][1]
            if kind in ("claimed", "progressed"):
                claims[task] = who, event["data"]["lease_until"]
            if kind in ("released", "completed"):
                claims.pop(task, None)
            if kind == "completed":
                finished_by[task] = who
            if kind == "checked":
                assert finished_by[task] != who
                if event["data"]["verdict"] == "reopened":
                    del finished_by[task]
        assert claims == {
            task.id: (task.holder, task.lease_until) for task in self.desk("").select_in_state(Task, "claimed")
        }

    @invariant()
    def each_member_votes_once_and_only_a_majority_changes_a_role(self):
        members, team_of, votes = {}, {}, {}
        for event in sorted(self.events("team.") + self.events("motion."), key=lambda event: event["seq"]):
            who, data = event["actor"], event["data"]
            match event["kind"]:
                case "team.created" | "team.joined":
                    members.setdefault(data["team"], set()).add(who)
                case "team.left":
                    members[data["team"]].remove(data["resident"])
                case "motion.made":
                    team_of[data["motion"]] = data["team"]
                case "motion.voted":
                    assert who in members[team_of[data["motion"]]]
                    assert (data["motion"], who) not in votes
                    votes[data["motion"], who] = data["choice"]
                case "team.role_changed":
                    choices = [votes.get((data["motion"], member)) for member in members[data["team"]]]
                    assert choices.count("yes") > len(choices) / 2

    @invariant()
    def nobody_verifies_their_own_artifact_and_only_a_check_that_can_fail_verifies(self):
        authors = {event["data"]["artifact"]: event["actor"] for event in self.events("artifact.registered")}
        for event in self.events("artifact.checked"):
            data = event["data"]
            assert event["actor"] != authors[data["artifact"]]
            codes = data["whole"]["exit_code"], data["emptied"]["exit_code"]
            assert data["verdict"] == {(0, 1): "verified", (0, 0): "vacuous"}.get(codes, "refuted")
        assert all(
            int(artifact.parent[1:]) < artifact.number for artifact in self.desk("").select(Artifact) if artifact.parent
        )

    def teardown(self):
        check_against_journal(self.desk(""), "the test")
        self.happened.update(event["kind"] for event in self.events(""))
        self.db.close()


@pytest.mark.thorough
def test_the_rules_hold_whatever_residents_do():
    chosen = settings(max_examples=60, stateful_step_count=40, suppress_health_check=HealthCheck)
    rare = "task.checked task.released team.role_changed team.ended motion.decided artifact.checked artifact.retired"
    # What a seed draws also depends on the constants of the modules imported so far, so one batch may miss a kind.
    for batch in range(8):
        run_state_machine_as_test(seed(batch)(Society), settings=chosen)
        if not (unreached := set(rare.split()) - Society.happened.keys()):
            break
    assert not unreached
