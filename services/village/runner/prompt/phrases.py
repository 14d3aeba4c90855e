"""The values that the runner gives to each phrase's template, by which `village check` finds mistakes in it.

A phrase that is not declared here still works. It is not checked, and all its values are quoted.
"""

from dataclasses import dataclass

from village.authority.schemas import HeldCapabilities, Lease, Ruling
from village.commons.schemas.artifacts import Artifact
from village.commons.schemas.board import Post
from village.commons.schemas.federation import Parcel
from village.commons.schemas.notices import Letter, Proposal, Signal
from village.commons.schemas.tasks import BestScore, Task
from village.commons.schemas.teams import Motion, Team
from village.commons.schemas.workshop import Build
from village.contracts.models import Evaluation, TrainingTerms
from village.contracts.programs import Example
from village.memory.schemas import Memory, Related, Revision
from village.runner.schemas import DigestLine
from village.runner.schemas.policy import Policy
from village.sandbox.schemas import Gpu, Job, Resources
from village.sandbox.schemas.training import Training
from village.sandbox.schemas.trials import TrialRun
from village.settings.residents import ResidentSettings
from village.tools.schemas import judges, library, research


@dataclass(frozen=True)
class PhraseValues:
    """What one phrase's template may use."""

    names: frozenset[str]
    own: frozenset[str]
    """The names whose values are the runner's or the operator's words. Any other is quoted wherever it is printed."""
    fields: tuple[type | str, ...]
    """The models among the values, and any further names of attributes."""


def declare(names: str = "", *fields: type | str, own: str = "") -> PhraseValues:
    """Declares the values of a phrase. `names` and `own` are lists of names with spaces between them."""
    return PhraseValues(frozenset(f"{names} {own}".split()), frozenset(own.split()), fields)


def _declare_each(phrases: str, given: PhraseValues) -> dict[str, PhraseValues]:
    return dict.fromkeys(phrases.split(), given)


_ITEM = "item me whole who clip"
_WITHOUT_VALUES = """
    guide choice_form cue_to_answer cue_to_look cue_to_browse cue_on_a_page low_memory low_disk home_full commons_full
    page_unchanged board_empty noted idled interrupted repeat invalid cut_off only_thinking home_empty goal_ended
    no_artifacts more_artifacts check_names_home found_nothing will_consolidate library_unread judge_away post_to_all
    no_archive no_powers no_direct_messages build_on_programs build_from_parent build_for_task work_call_failed
    build_on_the_best posted_to_operator no_jobs cue_to_answer_the_operator cue_to_a_task
    no_purpose task_needs_a_program"""

PHRASES = {
    **_declare_each(_WITHOUT_VALUES, declare()),
    # An episode's frame
    "constitution": declare("has_goal"),
    "genome": declare("context", ResidentSettings, own="resident lane"),
    "catalogue": declare("opening free_text", "name", "shape", "about", own="entries"),
    "choice": declare(own="situation options"),
    "cue": declare("actions"),
    "last_turn": declare(own="action result"),
    "earlier_turns": declare(own="turns"),
    # Peers and the Board
    "peers": declare("more", own="peers"),
    **_declare_each("peers_joined peers_left", declare(own="peers")),
    "note": declare("note"),
    "board_skipped": declare("count"),
    "post": declare("author to message"),
    "operators_post": declare("to is_old", own="message"),
    "unanswered": declare("author"),
    "posted": declare("to"),
    "rooms": declare("rooms joined"),
    "no_such_room": declare("rooms"),
    **_declare_each("room_join room_leave", declare("room")),
    "goal": declare("room", own="goal"),
    # The habitat
    "resources": declare("resources memory disk", Resources),
    **_declare_each("nursery forge stewardship browser", declare("resources", Resources)),
    "place_closed": declare("place"),
    "ruling": declare("ruling reason is_useless", Ruling),
    "ruled": declare("ruling is_useless", Ruling),
    "standing": declare("standing", HeldCapabilities),
    "command": declare("job output", Job),
    "job_ended": declare("job command", Job, own="result"),
    **_declare_each("job_kept job_stopped", declare("job", Job)),
    "job_listed": declare("job command", Job),
    "training": declare("training percent", Training, TrainingTerms, Evaluation),
    "gpu_inventory": declare("leases", Gpu, Lease, own="gpus"),
    "page": declare("heading body status directions"),
    "browser_problem": declare("problem detail"),
    "calculated": declare(own="answer"),
    "home": declare("path files opening"),
    # Tasks, artifacts and teams
    "task": declare(_ITEM, Task),
    "artifact": declare(_ITEM, Artifact),
    "team": declare(_ITEM, Team),
    "motion": declare(_ITEM, Motion),
    "proposal": declare(_ITEM, Proposal),
    **_declare_each(
        "task_create task_claim task_progress task_hand_back task_complete task_check", declare("task minutes", Task)
    ),
    "task_existed": declare(own="task"),
    **_declare_each("look_first test_failed", declare("task", Task)),
    **_declare_each(
        "team_create team_join team_leave team_propose_role team_vote", declare("team motion", Team, Motion)
    ),
    **_declare_each("registered artifact_existed retired check_interrupted", declare("artifact", Artifact)),
    "adopted": declare("artifact path", Artifact),
    "verdict": declare("artifact job output can_adopt decoy path", Artifact, Job),
    "sample_check": declare("path"),
    "proposed": declare("proposal", Proposal),
    "transmitted": declare("signal", Signal),
    # Programs
    "program": declare(_ITEM, Artifact),
    "purpose_on_programs": declare("name id"),
    "programs": declare("programs", Artifact),
    "ask_for_program": declare(
        "language purposes sample example uses helpers is_scored failed_input failure",
        Example,
        TrialRun,
        "id",
        "name",
        "purpose",
        "example",
        "sample_result",
        own="earlier definitions",
    ),
    "ask_for_text": declare("path purposes", own="earlier"),
    "ask_for_inputs": declare("purposes samples count"),
    "ask_for_idea": declare("known uses", Example, "id", "name", "purpose", "example"),
    "purpose_existed": declare("other", own="built"),
    "second_idea": declare("idea", Build, own="first second"),
    "built": declare("artifact missed", Artifact),
    "scored": declare("artifact best", Artifact, BestScore),
    "build_failed": declare("tries failed_input failure", TrialRun),
    "no_result": declare("path flaw examples", Example),
    **_declare_each("program_existed twin_failed", declare("artifact", Artifact)),
    "text_written": declare("path text"),
    "twin_verdict": declare("artifact difference agreed", Artifact),
    # Other villages
    "letter": declare("letter message clip", Letter),
    "villages": declare("villages"),
    "parcel_posted": declare("parcel", Parcel),
    "offer_decided": declare("letter", Letter),
    # Memory
    "memory": declare("memory hours text", Memory, own="author standing"),
    "standing_of": declare("memory", Memory, own="source"),
    "remembered": declare("memory", Memory, own="standing"),
    "revised": declare("old new", Memory, own="standing"),
    "revision": declare("revision author text reason", Revision),
    "related": declare("related most sayers", Related, own="cards who"),
    "found_more": declare("count"),
    "digest": declare("lines opening", DigestLine),
    "consolidate": declare("most recap", own="last"),
    "rewrite": declare("lines most", DigestLine),
    **_declare_each("about_history no_history", declare("today")),
    "bad_date": declare("field today"),
    "history": declare("answer excerpts total", Post, "name", "post", "text"),
    "ask_history": declare("excerpts question", Post, "name", "post", "text"),
    # Tools
    "library_found": declare("text"),
    "library_listed": declare("text more"),
    "library_read": declare("found text", library.NoteText),
    "library_related": declare("found", library.Relatives),
    "library_written": declare("operation written", library.Written),
    "looked_up": declare("text", own="source"),
    "dataset": declare("", research.Dataset, own="found"),  # all of it is quoted by `looked_up`
    "classify_about": declare("", "name", "labels", own="kinds"),
    "classified": declare("", judges.Label, own="found"),
    # Policy factors
    "partner": declare("partner"),
    "templates": declare("", "title", "criterion", own="samples"),
    "runner_note": declare(own="command result"),  # it becomes a memory, which is quoted when it is shown
    **_declare_each("checkpoint nudge work_paused", declare(own="step")),
    **_declare_each("step_search step_consult step_work step_record", declare("policy", Policy)),
    # Refusals
    "refused": declare(own="reason"),
    **_declare_each("not_offered not_for_role", declare("action")),
    "past_limit": declare("field", own="problem"),
    "cut_short": declare("field limit"),
}
