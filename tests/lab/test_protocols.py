import pytest

from tests.lab.protocols import SMALL, write
from village.core.errors import BadSettings, Conflict, Damaged, NotFound
from village.core.files import bundled
from village.lab.study.command import list_jobs
from village.lab.study.folder import StudyFolder
from village.lab.study.loader import Overrides, find, load

PAUSE = '{ after_round = 1, do = "pause", resident = "%s" }'


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("seed = 1", "seed = ", "line 5"),
        ("format = 1", "format = 2", "format: Input should be 1"),
        ("rounds = 3", "", "rounds: it is missing"),
        ("replicates", "replicas", "replicas: there is no key 'replicas'. Did you mean replicates?"),
        ('"new_work_share"', '"new_work"', "measures[1]: there is no measure 'new_work'. Did you mean new_work_share?"),
        ('name = "other"', 'name = "one"', "arms: one is there twice"),
        ('name = "other"', 'name = "../x"', "arms[2].name: write up to 24"),
        (
            'name = "other"',
            'name = "other"\npolcy = {}',
            "arms[2].polcy: there is no key 'polcy'. Did you mean policy?",
        ),
        ('name = "other"', 'name = "other"\npolicy = { pairing = 1 }', "arms[2].policy.pairing: Input should be"),
        (
            'name = "other"',
            'name = "other"\npresets = ["paring"]',
            "arms[2].presets: 'paring' is no file and no preset",
        ),
        ('name = "other"', 'name = "other"\nsettings = { VILLAGE_FORGE = true }', "embedded villages lack it"),
        ('name = "other"', 'name = "other"\nsettings = { VILLAGE_MAX_JOBS = 0 }', "arms[2].settings.VILLAGE_MAX_JOBS"),
        ('name = "other"', 'name = "other"\nsteps = [{ after_round = 3, do = "restart" }]', "arms[2].steps[1].after_"),
        ("seed = 1", 'seed = 1\nsteps = [{ after_round = 1, do = "retire", resident = "ada" }]', "keeps its King"),
        ("seed = 1", f"seed = 1\nsteps = [{PAUSE % 'ada'}, {PAUSE % 'bo'}]", "after round 1, nobody is left"),
        ('"bo", lane = "dice"', '"bo", lane = "die"', "residents[2].lane: there is no lane 'die'"),
        ('role = "king", ', "", 'residents: exactly one needs role = "king"'),
        ('"board.posted"', '"board.post"', "counts.posts.events: there is no event 'board.post'"),
        ('script = { then = "random" }', "", "lanes.dice: give it a model, or a script"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, named):
    with pytest.raises(BadSettings) as caught:
        load(write(tmp_path, old, new), Overrides())
    assert named in str(caught.value)


def test_a_file_saved_on_windows_is_the_same_protocol(tmp_path):
    (tmp_path / "notepad.toml").write_bytes(SMALL.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(tmp_path / "notepad.toml", Overrides()).digest == load(write(tmp_path), Overrides()).digest


def test_only_the_same_protocol_resumes_though_its_lane_may_move(tmp_path):
    path, folder = write(tmp_path), StudyFolder(tmp_path / "out")
    with folder.lock(load(path, Overrides(["dice=tiny@http://127.0.0.1:1"]))):
        folder.check_fits(load(path, Overrides(["dice=tiny@http://127.0.0.1:2"])))
        with pytest.raises(Conflict, match="differs in: replicates, lanes"):
            folder.check_fits(load(path, Overrides(["dice=large"], replicates=3)))
    with pytest.raises(Conflict, match="holds no study"):
        StudyFolder(tmp_path).check_fits(load(path, Overrides()))


def test_results_belong_to_the_protocol_that_they_followed(tmp_path):
    protocol, folder = load(write(tmp_path), Overrides()), StudyFolder(tmp_path / "out")
    with folder.lock(protocol):
        folder.save_run("one-1", list_jobs(protocol)[0].make_empty_result(), {})
    assert list(folder.read_results()) == ["one-1"]
    (fixed := tmp_path / "out/protocol.json").write_text(fixed.read_text().replace('"new_work_share",', ""))
    with pytest.raises(Damaged, match="not the protocol that these runs followed"):
        folder.read_results()


def test_the_example_in_the_manual_is_sound(tmp_path):
    (path := tmp_path / "example.toml").write_text(
        bundled("docs/guides/studies.md").read_text().split("```toml")[1].split("```")[0]
    )
    assert [arm.policy["pairing"] for arm in load(path, Overrides()).arms] == [False, True]


def test_the_shipped_protocols_are_sound_and_no_two_runs_share_a_seed(tmp_path):
    shipped = [
        load(find(path.relative_to(path.parent).with_suffix("")), Overrides())
        for path in (bundled("config") / "studies").iterdir()
    ]
    seeds = [
        protocol.derive_seed(arm, n)
        for protocol in shipped
        for arm in protocol.arms
        for n in range(protocol.replicates)
    ]
    assert (len(shipped), len(set(seeds))) == (9, len(seeds))
    with pytest.raises(NotFound, match="archive, coordinator"):
        find(tmp_path / "absent.toml")
