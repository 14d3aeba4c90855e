"""A starter village in the stack, on a real Ollama with the 135M model."""

import json
import subprocess

from tests.support import village_command, wait_until
from village.settings.configuration import load_configuration


class Starter:
    def __init__(self, folder, name):
        self.env, self.name = folder / ".env", name

    def cli(self, *arguments, **environment):
        done = village_command(*arguments, "--env", self.env, **environment)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def lines(self, *arguments):
        return [json.loads(line) for line in self.cli(*arguments).splitlines()]

    def init(self):
        self.cli("init", "--model", "smollm2-135m", VILLAGE_ROOT=self.env.parent / "the root")
        self.env.write_text(
            f'{self.env.read_text()}VILLAGE_STACK_NAME="{self.name}"\nVILLAGE_DEFAULT_NUM_PREDICT=100\n'
        )

    def wait_for_decisions(self, *residents, after=0):
        def valid(resident):
            return [turn for turn in self.lines("turns", resident) if turn["id"] > after and turn["action"]]

        for resident in residents:
            for count in (1, 2):
                wait_until(lambda: len(valid(resident)) >= count, patience=300)  # noqa: B023

    def curl(self, route, body):
        url = f"127.0.0.1:{load_configuration(self.env).settings.memory_port}/v1/{route}"
        headers = [f"Authorization: Bearer {self.cli('token', 'explorer').strip()}", "Content-Type: application/json"]
        command = ["curl", "-sSf", url, "-H", headers[0], "-H", headers[1], "-d", json.dumps(body)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    def save_memory(self):
        self.curl("memories", {"content": "The lighthouse keeper counted eleven herons."})

    def count_saved_memories(self):
        return sum("eleven" in hit["content"] for hit in self.curl("search", {"query": "lighthouse heron"})["items"])
