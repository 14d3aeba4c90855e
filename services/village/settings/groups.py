"""Every setting, grouped by the service that reads it. docs/reference/settings.md is generated from them."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    IPvAnyAddress,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from village.core.files import default_root
from village.settings.allowlist import parse_allowlist
from village.settings.channels import check_channels
from village.settings.types import (
    ApiToken,
    ApiType,
    Caseless,
    Citation,
    ContextSize,
    Count,
    KeepAlive,
    LaneUrl,
    Licence,
    ModelName,
    OptionalLaneUrl,
    Port,
    PositiveCount,
    PositiveSeconds,
    Seconds,
    Seed,
    ThinkLevel,
    WebAddress,
    check_packages,
    check_public_origin,
    check_webhook,
    move_login,
    parse_disks,
    parse_networks,
    readable_by,
    with_scheme,
)

MAX_VISITOR_CHARS = 20_000
STACK_MCP_PORT = 8091
FEDERATION_PORT = 47042
_PLACEHOLDER = re.compile(
    r"<.*>|\[.*]|\{.*}|[x*._-]+|todo|.*(change|replace)[ _-]?(me|this|it|with).*|.*placeholder.*|your[ _-].*|example.*",
    re.IGNORECASE,
)
_WEAKEST = re.compile(r"(password|passwd|pass|admin|default)\d*|secret|1234\d*", re.IGNORECASE)


def key_for(field: str) -> str:
    """Returns the `.env` key for a field of the settings."""
    is_bare = field.startswith(("memory_", "wake_")) or field.endswith("_proxy")
    return field.upper() if is_bare else f"VILLAGE_{field.upper()}"


class SettingsGroup(BaseModel):
    """The base of each group of settings. A subclass's docstring is its heading in docs/reference/settings.md."""

    # Most containers use one group or none, and a validator takes memory.
    model_config = ConfigDict(
        alias_generator=key_for, populate_by_name=True, allow_inf_nan=False, frozen=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _keep_logins_secret(cls, values: Any) -> Any:
        for lane in ("review", "judge", "memory_embedding"):
            values = move_login(values, key_for(f"{lane}_url"), key_for(f"{lane}_api_token"))
        return values


class RunnerSettings(SettingsGroup):
    """Turns and lanes"""

    scheduler: Annotated[Literal["free", "rounds"], Caseless] = Field(
        "free", description="`free`: each resident at its own pace. `rounds`: in step, on a logical clock."
    )
    seed: Seed = Field(0, description="Fixes the order, salts and sampling of a `rounds` run.")
    cycle_seconds: Seconds = Field(90, description="Wait between a resident's decisions; 0 means none.")
    ollama_timeout_seconds: PositiveSeconds = Field(1800, description="The longest that one reply may take.")
    offline_retry_seconds: Seconds = Field(120, description="The longest back-off after a failure.")
    lane_concurrency: PositiveCount = Field(1, description="Calls in flight at once, per endpoint.")
    pull_models: bool = Field(True, description="Download a model that its lane lacks.")
    board_tail_lines: Count = Field(16, description="The most Board posts that an episode opens with.")
    min_free_memory_mib: Count = Field(4096, description="Below this, residents are told that memory is low.")
    min_free_disk_mib: Count = Field(1024, description="Below this, residents and you are told that disk is low.")
    memory_gateway_enabled: bool = Field(True, description="False closes the port and removes the memory actions.")
    federation: Annotated[Literal["off", "feeds", "gateway"], Caseless] = Field(
        "off",
        description="`feeds` follows [other villages](../guides/federation.md). `gateway` also exchanges messages.",
    )
    scenario: Annotated[str, Caseless] = Field(
        "", description="Found the village as this [scenario](../guides/scenarios.md)."
    )
    scenario_options: str = Field("", description="Its options, as `villagers=12,gate=false`.")
    scenario_needs_viewer: bool = Field(False, description="Stop its world while no live page is open.")
    tick_seconds: Seconds = Field(5, description="The least real time for one of its ticks, except with `--turns`.")


class SandboxSettings(SettingsGroup):
    """The sandbox"""

    model_config = ConfigDict(defer_build=False)  # a route's body

    command_timeout_seconds: Seconds = Field(3600, description="The longest a command may run; 0 means unbounded.")
    max_output_bytes: Annotated[int, Field(ge=64, le=2**22)] = Field(
        16384, description="How much of a command's output is kept, half from each end."
    )
    max_jobs: PositiveCount = Field(3, description="Background jobs per resident; one more ends the oldest.")
    max_lasting_jobs: Count = Field(2, description="Jobs per resident that are never displaced, and are restarted.")
    max_processes: Count = Field(128, description="Processes and threads per command; 0 means unbounded.")
    max_memory_mib: Count = Field(2048, description="Memory for all of a resident's commands; 0 means unbounded.")
    max_home_mib: Count = Field(4096, description="Disk for one home; 0 means unbounded.")
    max_commons_mib: Count = Field(16384, description="Disk for `/commons` and `/stewardship`; 0 means unbounded.")
    gpu_lease_seconds: PositiveSeconds = Field(1800, description="The longest that one command holds a GPU.")
    max_training_minutes: PositiveCount = Field(60, description="The largest budget that a resident may train with.")
    training_memory_mib: Count = Field(12288, description="Memory for one training; 0 means unbounded.")
    max_weights_mib: Count = Field(16384, description="Disk for the weights of all models; 0 means unbounded.")
    browser_timeout_seconds: PositiveSeconds = Field(
        60, description="A browser that takes longer over a step is ended."
    )
    max_screenshots_mib: Count = Field(256, description="Disk for the newest screenshots; 0 keeps none.")


class MemorySettings(SettingsGroup):
    """The memory gateway"""

    model_config = ConfigDict(defer_build=False)  # a route's body

    memory_max_content_chars: Annotated[int, Field(ge=1, le=50_000)] = Field(12000, description="The longest memory.")
    memory_writes_per_hour: Count = Field(120, description="Per writer, then 429; 0 means unbounded.")
    memory_max_results: Annotated[int, Field(ge=1, le=1000)] = Field(12, description="The most hits for one search.")


class ProjectionSettings(SettingsGroup):
    """Memory's projections"""

    memory_semantic: bool = Field(False, description="Also search by meaning, with Chroma.")
    memory_chroma_url: Annotated[str, with_scheme("http", "https")] = Field(
        "", description="Embedded, a Chroma server to use; else Chroma runs in the process."
    )
    memory_embedding_model: str = Field(
        "Xenova/all-MiniLM-L6-v2", description="An ONNX model on Hugging Face, its folder, or a model of that lane."
    )
    memory_embedding_url: OptionalLaneUrl = Field("", description="An Ollama lane that makes the embeddings.")
    memory_embedding_api_token: ApiToken = Field("", repr=False, description="Sent to it as a bearer token.")
    memory_rerank: bool = Field(False, description="Let a cross-encoder order the best hits.")
    memory_rerank_model: str = Field(
        "cross-encoder/ms-marco-MiniLM-L6-v2", description="A BERT cross-encoder on Hugging Face, or its folder."
    )
    memory_graph: bool = Field(False, description="Keep the relations between memories in Neo4j.")
    memory_neo4j_url: Annotated[str, with_scheme("bolt", "bolt+s", "neo4j", "neo4j+s")] = Field(
        "bolt://127.0.0.1:7687", description="Embedded, the Neo4j server."
    )
    memory_neo4j_user: str = Field("neo4j", description="Embedded, its user.")
    memory_neo4j_password: str = Field("", repr=False, description="Embedded, its password.")


class HostSettings(SettingsGroup):
    """This machine"""

    root: Path = Field(
        default_factory=default_root, description="Holds all state. A relative path starts at the `.env` file."
    )
    memory_bind: IPvAnyAddress = Field("127.0.0.1", validate_default=True, description="The memory gateway's address.")
    memory_port: Port = Field(8090, description="The gateway's port.")
    webui_bind: IPvAnyAddress = Field("127.0.0.1", validate_default=True, description="The Observatory's address.")
    webui_port: Port = Field(8080, description="The Observatory's port.")
    mcp_bind: IPvAnyAddress = Field("127.0.0.1", validate_default=True, description="The MCP server's address.")
    mcp_port: Port | None = Field(None, description="Its port. Without one it is 8091 in the stack, and else closed.")
    mcp_url: Annotated[str, AfterValidator(check_public_origin)] = Field(
        "", description="Its address behind a TLS proxy, for clients on other machines."
    )
    commons_disks: Annotated[str, readable_by(parse_disks)] = Field(
        "", description="Further shared folders, as `data=/mnt/big,scratch=/mnt/fast`. They appear in `/disks`."
    )
    browser: bool = Field(
        False, description="Have [a browser](../guides/browser.md) for residents with that capability."
    )
    fork: bool = Field(False, description="Set by `village fork`: the shell cannot change the root, ports or folders.")
    serve_ollama: bool = Field(False, description="Start Ollama on each loopback lane where none answers.")
    model_fallback: bool = Field(
        False,
        description="Use Hugging Face if Ollama's registry is out of reach. The first run removes this key.",
    )

    @field_validator("root")
    @classmethod
    def _refuse_bare_variable(cls, root: Path) -> Path:
        if "$" in str(root):
            raise ValueError("write a variable as ${NAME}, outside single quotes")
        return root


class StackSettings(SettingsGroup):
    """The stack"""

    stack_name: str = Field(
        "ai-village", pattern=r"^[a-z][a-z0-9-]{0,29}$", description="Begins the name of every container and unit."
    )
    base_image: str = Field("debian:trixie-slim", description="The Debian 13 image that all others are built on.")
    nursery: bool = Field(False, description="Start the nursery, which has the GPUs.")
    nursery_image: Literal["nursery", "nursery-torch"] = Field("nursery", description="`nursery-torch` can train.")
    nursery_gpus: bool = Field(True, description="On a host with no GPU, `false` lets the nursery train on the CPU.")
    habitat_packages: Annotated[str, AfterValidator(check_packages)] = Field(
        "", description="Further Debian packages for the habitat, such as `sqlite3 graphviz`."
    )
    forge: bool = Field(False, description="Start the forge, where builders have Podman.")
    memory_neo4j_image: str = Field(
        "docker.io/library/neo4j:5.26.30-community", description="Or `localhost/ai-village-arcadedb`, which is built."
    )
    memory_projection_mib: Count = Field(2048, description="Memory for Chroma, Neo4j and each service with models.")
    relay_ports: str = Field(
        "11434",
        pattern=r"^[0-9]{1,5}(-[0-9]{1,5})?$",
        description="A port or a range, for the relay under plain compose. `village up` reads the lanes instead.",
    )
    egress_allow: Annotated[str, readable_by(parse_allowlist)] = Field(
        "", description="More [that sandboxes may reach](stack.md#egress). `none` leaves out the built-in list."
    )
    service_memory_mib: Count = Field(512, description="Memory for each service's container; 0 means unbounded.")
    service_pids: Count = Field(256, description="Processes for each service's container; 0 means unbounded.")
    habitat_memory_mib: Count = Field(16384, description="Memory for each sandbox container; 0 means unbounded.")
    habitat_pids: Count = Field(8192, description="Processes for each sandbox container; 0 means unbounded.")
    habitat_cpus: Annotated[float, Field(ge=0, le=4096)] = Field(
        0, description="Cores for each sandbox container; 0 means unbounded."
    )


class OutsideSettings(SettingsGroup):
    """The way out, and the host's upkeep"""

    http_proxy: str = Field("", repr=False, description="A proxy for plain HTTP, and Squid's parent for it.")
    https_proxy: str = Field("", repr=False, description="The same for HTTPS.")
    no_proxy: str = Field("", description="Names and addresses that are reached directly.")
    ca_bundle: str = Field("", description="Every certificate that containers and builds trust; else the host's.")
    auto_update: bool = Field(False, description="Let [the weekly timer](stack.md#maintenance) update the host.")
    backup_dir: str = Field(
        "", description="A folder for [scheduled backups](../guides/backups.md#scheduled-backups); else there are none."
    )
    backup_hours: Annotated[float, Field(gt=0, le=8760)] = Field(24, description="The time between two of those.")
    backups_kept: PositiveCount = Field(7, description="How many of the newest are kept.")
    auto_reboot: bool = Field(False, description="Reboot after an update that changed something.")


def proxy_variables(settings: OutsideSettings) -> dict[str, str]:
    """Returns the environment variables for those proxy settings that have a value."""
    variables = {"http_proxy": settings.http_proxy, "https_proxy": settings.https_proxy, "no_proxy": settings.no_proxy}
    return {name: value for name, value in variables.items() if value}


class ResidentDefaults(SettingsGroup):
    """Defaults for resident blocks"""

    default_num_ctx: ContextSize = Field(8192, description="For a block with no `NUM_CTX`.")
    default_num_predict: PositiveCount = Field(768, description="For a block with no `NUM_PREDICT`.")
    default_think_level: ThinkLevel = Field("medium", description="For a block with no `THINK_LEVEL`.")
    default_keep_alive: KeepAlive = Field("10m", description="For a block with no `KEEP_ALIVE`.")


class ObservatorySettings(SettingsGroup):
    """The Observatory"""

    signal_auth_user: str = Field("", pattern="^[^:]*$", description="The contact form's login, with no colon.")
    signal_auth_password: str = Field("", repr=False, description="The contact form's password.")
    webui_max_message_chars: Annotated[int, Field(ge=1, le=MAX_VISITOR_CHARS)] = Field(
        4000, description="The longest message from a visitor."
    )
    webui_messages_per_hour: PositiveCount = Field(20, description="From one address; from all, five times as many.")
    webui_trusted_proxies: Annotated[str, readable_by(parse_networks)] = Field(
        "", description="Addresses or networks whose `X-Forwarded-For` and `-Proto` are believed."
    )

    @property
    def placeholder(self) -> str | None:
        """The key of a credential that was left as some example had it."""
        user = self.signal_auth_user.strip()
        password = self.signal_auth_password.strip()
        if _PLACEHOLDER.fullmatch(password) or _WEAKEST.fullmatch(password):
            return key_for("signal_auth_password")
        return key_for("signal_auth_user") if _PLACEHOLDER.fullmatch(user) else None

    @property
    def contact_is_open(self) -> bool:
        return bool(self.signal_auth_user.strip() and self.signal_auth_password.strip()) and not self.placeholder


class TelemetrySettings(SettingsGroup):
    """Telemetry and its auditor"""

    telemetry_interval_seconds: PositiveSeconds = Field(15, description="Time between samples.")
    stall_seconds: PositiveSeconds = Field(900, description="This long past its cycle with no turn, one has stalled.")
    gpu_idle_seconds: PositiveSeconds = Field(300, description="A leased GPU that does nothing this long is flagged.")
    review_model: ModelName | None = Field(None, description="A model that reviews the record; else none does.")
    review_url: LaneUrl = Field("http://127.0.0.1:11434", description="Its endpoint, which should be no resident's.")
    review_api_type: ApiType = Field("ollama", description="`ollama` or `openai`.")
    review_api_token: ApiToken = Field("", repr=False, description="Sent to it as a bearer token.")
    review_interval_seconds: PositiveSeconds = Field(3600, description="The least time between reviews.")
    guard_webhook_url: Annotated[str, AfterValidator(check_webhook)] = Field(
        "", repr=False, description="Where [alerts](../guides/alerts.md#alerts) are posted, as JSON."
    )
    alert_urls: Annotated[str, AfterValidator(check_channels)] = Field(
        "", repr=False, description="Up to five further channels for them, as Apprise URLs with spaces between."
    )
    heartbeat_url: Annotated[str, AfterValidator(check_webhook)] = Field(
        "", repr=False, description="Fetched every minute while the village is well, so that its silence is noticed."
    )


class LibrarySettings(SettingsGroup):
    """The Library"""

    library_dir: str = Field("", description="A folder of notes, such as a vault; else `VILLAGE_ROOT/tools/library`.")
    library_documents: str = Field("", description="A folder of documents, which is only read.")
    library_semantic: bool = Field(False, description="Also search by meaning, with `MEMORY_EMBEDDING_MODEL`.")
    library_image_model: str = Field("", description="A CLIP or SigLIP model in ONNX, on Hugging Face or in a folder.")
    library_max_file_mib: Annotated[int, Field(ge=1, le=2048)] = Field(64, description="The largest PDF or picture.")
    library_index_hour: Annotated[int, Field(ge=0, le=23)] = Field(3, description="Of the nightly index run, in UTC.")


class LookupSettings(SettingsGroup):
    """Look-ups"""

    wikipedia_enabled: bool = Field(False, description="Offer look-ups on Wikipedia.")
    wikipedia_language: Annotated[str, Caseless] = Field(
        "en", pattern=r"^[a-z]{2,12}(-[a-z]{1,12}){0,2}$", description="Which Wikipedia."
    )
    wikipedia_user_agent: str = Field(
        "", pattern=r"^[ -~]{0,300}$", description="A name and a contact for your village, which Wikipedia requires."
    )
    wikipedia_url: WebAddress = Field("", description="A mirror, to ask in Wikipedia's place.")
    huggingface_enabled: bool = Field(False, description="Offer look-ups of a dataset's licence and files.")
    huggingface_url: WebAddress = Field("https://huggingface.co", description="The hub, or a mirror.")
    lookups_per_minute: Annotated[int, Field(ge=1, le=200)] = Field(30, description="To each service, from everyone.")

    @property
    def has_wikipedia(self) -> bool:
        return self.wikipedia_enabled and bool(self.wikipedia_user_agent.strip())


class JudgeSettings(SettingsGroup):
    """The judges' model"""

    judge_model: ModelName | None = Field(None, description="It answers `classify`, and is the guard; else none does.")
    judge_url: LaneUrl = Field("http://127.0.0.1:11434", description="Its endpoint, which should be no resident's.")
    judge_api_type: ApiType = Field("ollama", description="`ollama` or `openai`.")
    judge_api_token: ApiToken = Field("", repr=False, description="Sent to it as a bearer token.")


class WakeSettings(SettingsGroup):
    """Waking a model's host"""

    wake_mqtt_host: str = Field(
        "", pattern=r"^[\w.-]*$", description="The broker's name or IPv4 address, with no port."
    )
    wake_mqtt_port: Port = Field(1883, description="Its port.")
    wake_mqtt_tls: bool = Field(False, description="Speak TLS to it, as is usual on port 8883.")
    wake_mqtt_user: str = Field("", description="Its login, if it wants one.")
    wake_mqtt_password: str = Field("", repr=False, description="Its password.")
    wake_mqtt_topic: str = Field("ai-village/wake", pattern=r"^[^+#]+$", description="`{host}` stands for the sleeper.")
    wake_mqtt_payload: str = Field("{host}", description="The message, where `{host}` means the same.")
    wake_interval_seconds: PositiveSeconds = Field(300, description="The least time between a service's requests.")
    wake_lanes: bool = Field(False, description="The runner does the same for the residents' lanes.")


class FederationSettings(SettingsGroup):
    """Other villages"""

    federation_bind: IPvAnyAddress = Field(
        "127.0.0.1", validate_default=True, description="The address of the gateway to other villages."
    )
    federation_port: Port = Field(FEDERATION_PORT, description="Its UDP port.")
    federation_interval_seconds: PositiveSeconds = Field(600, description="Between looks at a peer's feed and journal.")


class DatasetSettings(SettingsGroup):
    """Exports"""

    dataset_licence: Licence = Field("", description="For a dataset's card, as an id such as `cc-by-4.0`.")
    dataset_citation: Citation = Field("", description="How the card asks to be cited.")


class Settings(
    HostSettings,
    RunnerSettings,
    ResidentDefaults,
    SandboxSettings,
    MemorySettings,
    ProjectionSettings,
    StackSettings,
    OutsideSettings,
    ObservatorySettings,
    TelemetrySettings,
    LibrarySettings,
    LookupSettings,
    JudgeSettings,
    WakeSettings,
    FederationSettings,
    DatasetSettings,
    BaseSettings,
):
    """The village-wide settings: those passed in from the file, with the process's environment on top."""

    model_config = SettingsConfigDict(
        alias_generator=key_for,
        populate_by_name=False,
        case_sensitive=True,
        env_ignore_empty=True,
        allow_inf_nan=False,
        frozen=True,
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


GROUPS = [group for group in Settings.__bases__ if issubclass(group, SettingsGroup)]
