import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.cli.test_stack_files import CORE
from tests.stack.real import Starter
from tests.stack.support import clear_away, new_folder
from tests.support import wait_until
from village.downloads.models import provide_models
from village.downloads.ollama_servers import serving_ollama
from village.settings.configuration import load_configuration
from village.stack.podman import inspect_containers


def test_compose_alone_runs_a_fresh_checkout_on_a_real_ollama(request):
    checkout = new_folder() / "checkout"
    shutil.copytree(Path(__file__).parents[2], checkout, ignore=shutil.ignore_patterns(".venv", ".git", ".env"))
    village = Starter(checkout, "test-plain")
    request.addfinalizer(lambda: clear_away(village.env, checkout.parent))
    village.init()

    def compose(*arguments):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        subprocess.run(["podman", "compose", *arguments], cwd=checkout, env=os.environ | {"PATH": path}, check=True)

    def healthy():
        return {
            name
            for name, container in inspect_containers(village.name).items()
            if container["State"]["Health"]["Status"] == "healthy"
        }

    with serving_ollama(configuration := load_configuration(village.env)):
        provide_models(configuration)
        compose("up", "--detach")
        wait_until(lambda: healthy() == CORE)
        village.save_memory()
        assert village.count_saved_memories() == 1
        with_relay = ["--file=compose.yaml", "--file=compose/relay.yaml"]
        compose(*with_relay, "up", "--detach")
        village.wait_for_decisions("king", "explorer", "artisan")
        village.cli("audit")
        last_turn = max(turn["id"] for turn in village.lines("turns"))
        compose(*with_relay, "down")
    assert inspect_containers(village.name) == {}
    assert "unreachable" not in {turn["failure"] for turn in village.lines("turns") if turn["id"] > last_turn}
    village.cli("verify")
