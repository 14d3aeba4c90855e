import json

from tests import story
from tests.support import wait_until


def test_a_tool_is_built_verified_adopted_and_improved_across_a_restart(fresh):
    def run_until(site, is_done):
        site.cli("up")
        wait_until(is_done)
        site.cli("down")

    story.play(fresh, run_until)


def test_the_lab_reads_a_running_stack_whose_manifest_names_its_images(shared):
    images = json.loads(shared.cli("manifests", "latest").stdout)["images"]
    assert images.items() >= {
        (name, container["Image"]) for name, container in shared.containers().items() if name in images
    }
    assert {"runner", "commons", "habitat"} <= images.keys()
    assert "are the same" in shared.cli("replay").stdout
    shared.cli("export", folder := shared.folder / "dataset")
    shared.cli("verify", folder)
