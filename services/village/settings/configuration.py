"""Turns an `.env` file into checked settings, and reports everything that is wrong with it at once."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from village.core.errors import BadSettings
from village.core.files import read_typed_file
from village.core.layout import Layout
from village.settings.env_file import EnvFile, read_env_file
from village.settings.groups import (
    GROUPS,
    FederationSettings,
    HostSettings,
    LibrarySettings,
    OutsideSettings,
    ProjectionSettings,
    ResidentDefaults,
    Settings,
    StackSettings,
    key_for,
)
from village.settings.residents import ResidentSettings, lane_labels
from village.text.plain import one_line, shorten

VILLAGE_KEYS = tuple(map(key_for, Settings.model_fields))
BLOCK_FIELDS = tuple(field for field in ResidentSettings.model_fields if field != "number")
BLOCK_KEY = re.compile(r"OLLAMA_AGENT_(\d{1,5})_(\w+)", re.ASCII)
_ROOT = key_for("root")
# The backups' folder is among these, or a mistake elsewhere in the file would end the schedule unnoticed.
_LOCATING_KEYS = (_ROOT, key_for("stack_name"), key_for("fork"), key_for("backup_dir"))
_BACKUP_KEYS = {key_for(name) for name in ("backup_dir", "backup_hours", "backups_kept")}
PORTS = ("memory_port", "webui_port", "mcp_port")
# A village writes to these outside its root, so its fork must not.
SHARED_PLACES = (
    "backup_dir",
    "commons_disks",
    "library_dir",
    "memory_chroma_url",
    "memory_graph",
    "mcp_url",
    "guard_webhook_url",
    "alert_urls",
    "heartbeat_url",
    "federation",
)
_NEVER_ECHOED = ("_TOKEN", "_PASSWORD", "_URL", "_URLS", "_PROXY")


@dataclass(frozen=True)
class Configuration:
    """The checked content of an `.env` file: the village's settings, its residents, and any warnings."""

    path: Path
    settings: Settings
    residents: list[ResidentSettings]
    warnings: list[str]

    @property
    def layout(self) -> Layout:
        return Layout(self.beside(self.settings.root))

    @property
    def ca_bundle(self) -> Path | None:
        return self.beside(self.settings.ca_bundle) if self.settings.ca_bundle else None

    def beside(self, typed: str | Path) -> Path:
        """Returns a typed path in full. A relative path starts at the `.env` file."""
        return self.path.absolute().parent / os.path.expanduser(typed)  # noqa: PTH111 - never raises


@dataclass
class _Block:
    """One resident's values, and the keys as they were typed."""

    number: int
    prefix: str
    values: dict[str, str]

    def key(self, field: str) -> str:
        return self.prefix + field.upper()


def load_configuration(path: Path) -> Configuration:
    """Reads and checks an `.env` file. Raises BadSettings with every problem that it has."""
    env = read_env_file(path)
    blocks = _collect_blocks(env)
    settings = None
    try:
        settings = _build_settings(env, VILLAGE_KEYS)
    except ValidationError as error:
        _report_problems(env, error, str)
    parsed = [_build_resident(env, block, settings or ResidentDefaults()) for block in blocks]
    residents = [resident for resident in parsed if resident]
    _check_roster(env, blocks)
    if env.problems or settings is None:
        raise BadSettings(path, env.problems + [f"Also: {warning}" for warning in env.warnings])
    return Configuration(path, settings, residents, [*env.warnings, *_list_warnings(settings, residents)])


def _build_settings(env: EnvFile, keys: tuple[str, ...]) -> Settings:
    """Builds the settings. The shell wins over the file, except where that could lead a fork back to its parent."""
    typed = {key: env.values[key] for key in keys if env.values.get(key)}
    settings = Settings(**typed)  # type: ignore[arg-type]
    if not settings.fork:
        return settings
    file_values = {name: value for group in GROUPS for name, value in group.model_validate(typed)}
    return settings.model_copy(
        update={name: file_values[name] for name in ("root", "stack_name", *PORTS, *SHARED_PLACES)}
    )


def _list_warnings(settings: Settings, residents: list[ResidentSettings]) -> Iterator[str]:
    if settings.placeholder:
        yield f"{settings.placeholder} is a placeholder, so the contact form stays closed. Choose your own."
    for use in ("review", "judge"):
        url = getattr(settings, f"{use}_url").removesuffix("/v1")
        if getattr(settings, f"{use}_model") and url in lane_labels(residents):
            yield (
                f"{key_for(f'{use}_url')} is a resident's lane, so its calls will slow that resident. Use a "
                "separate model server."
            )
    first_by_model: dict[tuple[str, str], ResidentSettings] = {}
    for resident in (resident for resident in residents if resident.api_type == "ollama"):
        first = first_by_model.setdefault((resident.endpoint, resident.model), resident)
        if first.load != resident.load:
            field = "num_ctx" if first.num_ctx != resident.num_ctx else "num_thread"
            yield (
                f"{resident.setting(field)} differs from {first.setting(field)}, so their lane loads "
                f"{resident.model} again whenever it switches between them. Give both the same value."
            )
    if settings.wikipedia_enabled and not settings.has_wikipedia:
        yield f"{key_for('wikipedia_user_agent')} is empty, so Wikipedia stays closed. Give a name and a contact."


def load_environment_settings() -> Settings:
    """Returns the settings from environment variables alone, for a program that has no `.env`."""
    try:
        return Settings()
    except ValidationError as error:
        raise BadSettings(
            "The environment", [f"{detail['loc'][0]}: {detail['msg']}." for detail in error.errors()]
        ) from None


def locate_village(path: Path) -> Configuration:
    """Loads the configuration, or if it has mistakes, only as much as says where a founded village is.

    Commands that only need to find the village must go on working while the file is being edited.
    """
    try:
        return load_configuration(path)
    except BadSettings:
        env = read_env_file(path)
        if _ROOT not in env.values and re.search(rf"(?im)^[^#\n]*{_ROOT}", read_typed_file(path)):
            raise  # the default root might be another village's
        with suppress(ValidationError):
            settings = _build_settings(env, _LOCATING_KEYS)
            configuration = Configuration(path, settings, [], [])
            if configuration.layout.founded:
                return configuration
        raise


def list_shell_overrides(path: Path) -> list[str]:
    """Returns the keys that the runner's container and the backups' timer, with only the file, read differently."""
    with_shell = read_env_file(path).values
    file_alone = read_env_file(path, {}).values
    groups = (HostSettings, StackSettings, OutsideSettings, ProjectionSettings, LibrarySettings, FederationSettings)
    passed_on = {key_for(name) for group in groups for name in group.model_fields} - _BACKUP_KEYS
    with_shell |= {key: os.environ[key] for key in VILLAGE_KEYS if os.environ.get(key)}
    known_keys = [key for key in with_shell if key in VILLAGE_KEYS or BLOCK_KEY.fullmatch(key)]
    return [key for key in known_keys if key not in passed_on and with_shell[key] != file_alone.get(key)]


def _collect_blocks(env: EnvFile) -> list[_Block]:
    """Groups the residents' keys into blocks, and warns of each key that is no setting."""
    blocks: dict[int, _Block] = {}
    for key, value in env.values.items():
        match = BLOCK_KEY.fullmatch(key)
        if match and match[2].lower() in BLOCK_FIELDS:
            if value:
                field = match[2].lower()
                number = int(match[1])
                block = blocks.setdefault(number, _Block(number, f"OLLAMA_AGENT_{match[1]}_", {}))
                if block.values.setdefault(field, value) != value:
                    env.problems.append(
                        f"{key}: {block.key(field)} is the same block, since its number is the same. Give one of them "
                        "another number."
                    )
        elif key not in VILLAGE_KEYS and key not in env.referenced:
            env.warnings.append(
                f"{shorten(one_line(key), 80)} is not a setting. The nearest is {_find_nearest_key(key)}."
            )
    return [blocks[number] for number in sorted(blocks)]


def _find_nearest_key(key: str) -> str:
    number = re.search(r"\d{1,5}", key)
    block_keys = [f"OLLAMA_AGENT_{number[0] if number else 1}_{field.upper()}" for field in BLOCK_FIELDS]
    return difflib.get_close_matches(key[:80], [*VILLAGE_KEYS, *block_keys], n=1, cutoff=0)[0]


def _build_resident(env: EnvFile, block: _Block, defaults: ResidentDefaults) -> ResidentSettings | None:
    inherited = {field.removeprefix("default_"): getattr(defaults, field) for field in ResidentDefaults.model_fields}
    try:
        resident = ResidentSettings.model_validate({**inherited, **block.values, "number": block.number})
    except ValidationError as error:
        _report_problems(env, error, block.key)
        return None
    if resident.num_predict >= resident.num_ctx:
        env.warnings.append(
            f"{block.key('num_predict')} ({resident.num_predict}) leaves no room for a prompt in "
            f"{block.key('num_ctx')} ({resident.num_ctx}). Lower the first or raise the second."
        )
    return resident


def _report_problems(env: EnvFile, error: ValidationError, to_key: Callable[[str], str]) -> None:
    """Adds a validation error's details to the file's problems. `to_key` gives the key for a field."""
    for detail in error.errors():
        key = to_key(str(detail["loc"][0]))
        if key in env.unreadable:
            continue
        if detail["type"] == "missing":
            env.problems.append(f"{key}: missing. Every resident needs one.")
            continue
        echo = "" if key.endswith(_NEVER_ECHOED) else f" (found {shorten(str(detail['input']), 40)!r})"
        env.problems.append(f"{key}: {detail['msg'].removeprefix('Value error, ')}{echo}.")


def _check_roster(env: EnvFile, blocks: list[_Block]) -> None:
    """Adds a problem unless there are residents, exactly one is King, and no two share a name."""
    if not blocks:
        env.problems.append(
            "No residents. Add OLLAMA_AGENT_1_NAME, OLLAMA_AGENT_1_MODEL and OLLAMA_AGENT_1_ROLE=king, "
            "or let `village init` write a starter file."
        )
        return
    kings = [block.key("role") for block in blocks if block.values.get("role", "").lower() == "king"]
    is_from_a_study = len(blocks) == 1 and env.values.get(key_for("fork")) == "true"  # its arm may have lived apart
    if not (kings or is_from_a_study):
        env.problems.append(f"{blocks[0].key('role')}: no resident is King. Set this or another ROLE to king.")
    elif len(kings) > 1:
        env.problems.append(f"{', '.join(kings)}: only one resident can be King. Give the rest another role.")
    keys_by_name = defaultdict(list)
    for block in blocks:
        keys_by_name[block.values.get("name", "").lower()].append(block.key("name"))
    for name, keys in keys_by_name.items():
        if name and len(keys) > 1:
            env.problems.append(f"{', '.join(keys)}: the name {shorten(name, 40)!r} is repeated. Give each its own.")
