"""Takes the recipe's place, with the same files and output. Its base says how it behaves, in config.json."""

import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
plan = json.loads((folder / "plan.json").read_text())
base = Path(plan["base"])
behaviour = json.loads((base / "config.json").read_text())["behaviour"]
has_checkpoint = (folder / "checkpoint").exists()
(folder / "checkpoint").touch()
print(json.dumps({"step": "training", "done": 6, "total": 10}), flush=True)
if behaviour == "slow" and not has_checkpoint:
    time.sleep(600)
if behaviour == "terminated" and not has_checkpoint:
    os.kill(os.getpid(), signal.SIGTERM)
if behaviour == "garbles":
    (folder / "result.json").write_text("{")
    sys.exit()
if behaviour == "greedy":
    held = b"x" * 200 * 2**20
    time.sleep(600)
if behaviour == "gives_up":
    print("The loss diverged.")
    sys.exit(3)
if behaviour == "crashes":
    raise ValueError("no such tensor")

inputs = [item["input"] for item in plan["items"]["held_out"]]
cost = {"steps": 10, "planned_steps": 10, "tokens": 99, "training_seconds": 1, "evaluation_seconds": 1}
seen = {"homes": str(Path("/commons").exists() or Path("/home").exists()), "writes": str(os.access(base, os.W_OK))}
result = {
    "child": [text.rpartition("\n")[2].upper() + "\n" for text in inputs],
    "parent": ["I do not know."] * len(inputs),
    "cost": cost | {"device": os.environ.get("CARD", "cpu"), "libraries": seen},
}
(folder / "adapter_config.json").write_text(json.dumps({"r": 2, "lora_alpha": 4}))
shutil.copyfile(base / "model-adapter.safetensors", folder / "adapter_model.safetensors")
(folder / "result.json").write_text(json.dumps(result))
