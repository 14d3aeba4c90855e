"""A script is adopted, and a program is disputed, improved and built on. It is played embedded and in the stack."""

import signal

from tests.stage import answer, artifact, build, python, twin
from tests.support import IDLE, bash, wait_until

CHECK = "test $(echo a b c | sh wc.sh) = 3"
BETTER_CHECK = f"{CHECK} && test $(echo a b c | sh wc.sh -c) = 6"
BY_SPACES = python("print(text.count(' ') + 1)")
BY_WORDS = python("print(len(text.split()))")
LONGEST = python("from programs import A4", "print(max(text.splitlines(), key=lambda line: int(A4(line))))")
LONGEST_ALONE = python("print(max(text.splitlines(), key=lambda line: len(line.split())))")
COUNTING = "print how many words a text has"
SHARING_A_SCRIPT = [
    ("ada", bash("echo 'wc -w' > wc.sh"), "exit code 0"),
    ("ada", artifact("register", path="wc.sh", check=CHECK, purpose="counts words"), "Registered as artifact A1."),
    ("bo", artifact("verify", artifact="A1"), "A1 is verified"),
    ("bo", artifact("adopt", artifact="A1"), "> wc.sh"),
    ("cy", artifact("adopt", artifact="A1"), "> wc.sh"),
    ("cy", bash("echo 'wc ${1:--w}' > wc.sh"), "exit code 0"),
    ("cy", artifact("register", path="wc.sh", check=BETTER_CHECK), "A2, made from A1"),
]
BUILDING_A_PROGRAM = [
    ("ada", build("wc.py", COUNTING, ["a b c", "one  two"], BY_SPACES), "A3 ran"),
    ("bo", twin("A3", BY_WORDS), "A3 is disputed"),
    ("cy", twin("A3", BY_WORDS), "A3 is refuted"),
    ("ada", build("wc.py", COUNTING, ["a b c", "one"], BY_WORDS, parent="A3"), "A4 ran"),
    ("bo", twin("A4", BY_WORDS), "A4 is verified"),
]
USING_THE_SCRIPT = [
    ("bo", bash("echo one two | sh wc.sh"), "> 2"),
    ("ada", artifact("verify", artifact="A2"), "A2 is verified"),
    ("ada", artifact("adopt", artifact="A2"), "> A2/wc.sh"),
    ("ada", bash("cat wc.sh; echo a b c | sh A2/wc.sh -c"), "> wc -w\n> 6"),
]
USING_THE_PROGRAM = [
    ("cy", bash("echo a b c d | village-run A4; python -c 'from programs import A4; print(A4(7))'"), "> 4\n> 1"),
    ("cy", build("longest.py", "print the line with most words", ["a\nb c"], LONGEST, uses=["A4"]), "relies on A4"),
    ("bo", twin("A5", LONGEST_ALONE), "A5 is verified"),
]


class Director:
    """Decides for the scripted lane. A step waits until its resident has been shown the result of the one before."""

    def __init__(self, steps):
        self.waiting, self.acting, self.results, self.may_be_stale = list(steps), None, [], set()

    def __call__(self, request):
        if "format" not in request:
            return answer(self.acting[1], request)
        if self.acting and request["model"] == self.acting[0]:
            self.results.append((self.acting[2], request["messages"][-1]["content"]))
            self.acting, self.may_be_stale = None, {"ada", "bo", "cy"}
        if request["model"] in self.may_be_stale:  # this prompt may have been built before that step ended
            self.may_be_stale.remove(request["model"])
        elif not self.acting and self.waiting and self.waiting[0][0] == request["model"]:
            self.acting = self.waiting.pop(0)
            return self.acting[1]
        return IDLE

    def is_done(self):
        return not (self.waiting or self.acting)


def run_embedded_until(site, is_done):
    village = site.start("run")
    wait_until(is_done)
    village.send_signal(signal.SIGINT)
    village.wait()


def play(site, run_until):
    """`run_until` starts the site's village, and stops it once its second argument gives true."""
    site.settle(ada=[], bo=[], cy=[]).policy(idle_wait_seconds=0.05)
    for steps in (SHARING_A_SCRIPT + BUILDING_A_PROGRAM, USING_THE_SCRIPT + USING_THE_PROGRAM):
        site.lane.decide = director = Director(steps)
        run_until(site, director.is_done)
        assert [(expected, shown) for expected, shown in director.results if expected not in shown] == []
    first, second = site.lines("artifacts", "a2", "--json")
    assert (first["author"], first["verdicts"], list(first["adopters"])) == (
        "01-ada",
        {"02-bo": "verified"},
        ["02-bo", "03-cy"],
    )
    assert (second["author"], second["parent"], second["state"]) == ("03-cy", "A1", "verified")
    assert all(name in site.cli("artifacts", "A1").stdout for name in ("01-ada", "02-bo", "03-cy", "parent: A1"))
    programs = site.lines("artifacts", "--json")[2:]
    assert [(item["state"], item["basis"], item["parent"], item["relies_on"]) for item in programs] == [
        ("refuted", None, None, []),
        ("verified", "twin", "A3", []),
        ("verified", "twin", None, ["A4"]),
    ]
    (figures,) = site.lines("metrics", "--by", "village", "--json")
    counts = ("artifacts_by_check", "programs_by_twin", "programs_relying", "longest_chain")
    assert [figures[name] for name in counts] == [2, 2, 1, 2]
    site.cli("verify")
