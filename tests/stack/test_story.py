from tests import story
from tests.support import wait_until


def test_a_tool_is_built_verified_adopted_and_improved_across_a_restart(fresh):
    def run_until(is_done):
        fresh.cli("up")
        wait_until(is_done)
        fresh.cli("down")

    story.play(fresh, run_until)
