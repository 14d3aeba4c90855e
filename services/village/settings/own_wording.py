"""Finds the operator's own constitution and prompt files, which lie beside the `.env`."""

from pathlib import Path

from village.core.errors import BadSettings
from village.core.files import bundled, read_typed_file

CONSTITUTION = "constitution.md"
_PROMPTS = "prompts"
_MAX_CHARS = 100_000


def find_own_wording(folder: Path) -> dict[str, Path]:
    """Returns each file under the path of the shipped one that it overrides.

    A prompt file may lie in the folder itself or in its `prompts`, where every Markdown or TOML file counts.
    """
    names = {path.name: f"{_PROMPTS}/{path.name}" for path in bundled(f"config/{_PROMPTS}").iterdir()}
    names[CONSTITUTION] = CONSTITUTION
    inside = [path for path in (folder / _PROMPTS).glob("[!.]*") if path.suffix in (".md", ".toml")]
    found: dict[str, Path] = {}
    for path in sorted([*(path for path in folder.glob("*") if path.name.lower() in names), *inside]):
        name = names.get(path.name.lower(), f"{_PROMPTS}/{path.name}")
        if name in found:
            raise BadSettings(path, [f"{found[name]} overrides the same file. Keep one of the two."])
        found[name] = path
    return found


def read_own_wording(folder: Path) -> dict[str, str]:
    texts = {}
    for name, path in find_own_wording(folder).items():
        texts[name] = read_typed_file(path).replace("\r\n", "\n")
        if len(texts[name]) > _MAX_CHARS:
            raise BadSettings(path, [f"It has more than {_MAX_CHARS:,} characters. Shorten it."])
        if name == CONSTITUTION and not texts[name].strip():
            raise BadSettings(path, ["It is empty. Write the constitution into it, or delete it."])
    return texts
