"""Writes what is generated from the code and from compose.yaml. With --check, only says whether it is stale."""

import os
import sys
from pathlib import Path

from reference import actions, commands, events, export_schema, routes, settings
from reference.markdown import MissingDescription
from village.settings.configuration import Configuration
from village.settings.groups import Settings
from village.stack.compose import OPTIONAL, Compose
from village.stack.quadlet import render_units

TOP = Path(__file__).resolve().parent.parent
MARK = "<!-- The rest is written by `make docs`. -->\n"
PAGES = {
    "docs/reference/actions.md": actions.render,
    "docs/reference/commands.md": commands.render,
    "docs/reference/events.md": events.render,
    "docs/reference/export-schema.md": export_schema.render,
    "docs/reference/routes.md": routes.render,
    "docs/reference/settings.md": settings.render,
}


def read_if_present(path: Path) -> str | None:
    return path.read_text(encoding="utf-8") if path.exists() else None


def render_page(name: str) -> str:
    """Returns a page: its hand-written introduction as it stands above the mark, and then its generated blocks."""
    introduction = (TOP / name).read_text(encoding="utf-8").partition(MARK)[0]
    blocks = PAGES[name]()
    return introduction + MARK + "\n" + "\n\n".join(blocks) + "\n"


def render_default_units() -> dict[str, str]:
    """Returns the Quadlet units with every optional service, for a checkout at ~/ai-village."""
    defaults = Settings(VILLAGE_ROOT="/HOME/.local/share/ai-village")
    configuration = Configuration(Path("/HOME/ai-village/.env"), defaults, [], [])
    units = render_units(Compose(configuration, also=OPTIONAL).declared())
    return {f"quadlet/{name}": text.replace("/HOME/", "%h/") for name, text in units.items()}


def render_files() -> dict[str, str | None]:
    """Returns the text of each generated file by its path, or None for a unit that should no longer exist."""
    files: dict[str, str | None] = {f"quadlet/{path.name}": None for path in (TOP / "quadlet").iterdir()}
    files |= {name: render_page(name) for name in PAGES}
    files[".env.example"] = settings.render_env_example()
    return files | render_default_units()


def main() -> None:
    os.environ.clear()  # so that no setting from this shell reaches the output
    try:
        files = render_files()
    except MissingDescription as error:
        sys.exit(f"The reference cannot be written. {error}")
    for name, text in sorted(files.items()):
        path = TOP / name
        if text == read_if_present(path):
            continue
        if "--check" in sys.argv:
            sys.exit(f"{name} is stale. Run `make docs`.")
        if text is None:
            path.unlink()
        else:
            path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
