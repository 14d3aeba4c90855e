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
        "free",
        description=(
            "With `free`, each resident takes turns at its own pace. With `rounds`, all take turns in step, on a "
            "simulated clock, so that a run can be repeated."
        ),
    )
    seed: Seed = Field(
        0, description="Under `rounds`, the seed for all randomness, including turn order and the models' sampling."
    )
    cycle_seconds: Seconds = Field(90, description="How long a resident waits between two turns. 0 means no wait.")
    ollama_timeout_seconds: PositiveSeconds = Field(
        1800, description="How long to wait for one reply from a lane, whether it is Ollama or another server."
    )
    offline_retry_seconds: Seconds = Field(
        120, description="After a failed call, a resident waits longer before each retry, up to this limit."
    )
    lane_concurrency: PositiveCount = Field(1, description="How many calls may be sent to one lane at the same time.")
    pull_models: bool = Field(True, description="Download a resident's model if its Ollama does not have it.")
    board_tail_lines: Count = Field(
        16, description="How many of the latest Board posts a resident is shown at the start of an episode."
    )
    min_free_memory_mib: Count = Field(
        4096, description="If less memory than this is free, residents are told that memory is low."
    )
    min_free_disk_mib: Count = Field(
        1024, description="If less disk space than this is free, residents are told so, and the auditor warns you."
    )
    memory_gateway_enabled: bool = Field(
        True, description="If false, the memory gateway's port is closed and residents have no memory actions."
    )
    federation: Annotated[Literal["off", "feeds", "gateway"], Caseless] = Field(
        "off",
        description=(
            "With `feeds`, the village reads what [other villages](../guides/federation.md) publish. With "
            "`gateway`, it also exchanges messages and artifacts with them."
        ),
    )
    scenario: Annotated[str, Caseless] = Field(
        "", description="Create the village as this [scenario](../guides/scenarios.md), such as `granary`."
    )
    scenario_options: str = Field("", description="The scenario's options, such as `villagers=12,gate=false`.")
    scenario_needs_viewer: bool = Field(
        False, description="Pause the scenario while nobody has a live page of the Observatory open."
    )
    tick_seconds: Seconds = Field(
        5, description="The shortest real time that one tick of a scenario takes. `--turns` ignores it."
    )


class SandboxSettings(SettingsGroup):
    """The sandbox"""

    model_config = ConfigDict(defer_build=False)  # a route's body

    command_timeout_seconds: Seconds = Field(
        3600, description="How long a resident's command may run. 0 means no limit."
    )
    max_output_bytes: Annotated[int, Field(ge=64, le=2**22)] = Field(
        16384, description="How much of a command's output is kept: half from its start and half from its end."
    )
    max_jobs: PositiveCount = Field(
        3, description="How many background jobs a resident may have. Starting another ends the oldest."
    )
    max_lasting_jobs: Count = Field(
        2, description="How many lasting jobs a resident may have. These have no time limit, and restart if they fail."
    )
    max_processes: Count = Field(
        128, description="How many processes and threads one command may have. 0 means no limit."
    )
    max_memory_mib: Count = Field(
        2048, description="How much memory all of one resident's commands may use together. 0 means no limit."
    )
    max_home_mib: Count = Field(4096, description="How much disk space one resident's home may use. 0 means no limit.")
    max_commons_mib: Count = Field(
        16384, description="How much disk space `/commons` and `/stewardship` may use. 0 means no limit."
    )
    gpu_lease_seconds: PositiveSeconds = Field(1800, description="How long one command may hold a GPU.")
    max_training_minutes: PositiveCount = Field(
        60, description="The most minutes of training that a resident may ask for at once."
    )
    training_memory_mib: Count = Field(12288, description="How much memory one training may use. 0 means no limit.")
    max_weights_mib: Count = Field(
        16384, description="How much disk space the weights of the village's own models may use. 0 means no limit."
    )
    browser_timeout_seconds: PositiveSeconds = Field(
        60, description="If one browser operation takes longer than this, the browser is closed."
    )
    max_screenshots_mib: Count = Field(
        256, description="How much disk space screenshots may use. The oldest are deleted, and 0 keeps none."
    )


class MemorySettings(SettingsGroup):
    """The memory gateway"""

    model_config = ConfigDict(defer_build=False)  # a route's body

    memory_max_content_chars: Annotated[int, Field(ge=1, le=50_000)] = Field(
        12000, description="The most characters that one memory may have."
    )
    memory_writes_per_hour: Count = Field(
        120, description="How many writes each caller may make in an hour. More get HTTP 429. 0 means no limit."
    )
    memory_max_results: Annotated[int, Field(ge=1, le=1000)] = Field(
        12, description="The most results that one search returns."
    )


class ProjectionSettings(SettingsGroup):
    """Memory search, Chroma and Neo4j"""

    memory_semantic: bool = Field(False, description="Search memories by meaning as well as by words, using Chroma.")
    memory_chroma_url: Annotated[str, with_scheme("http", "https")] = Field(
        "", description="The Chroma server for an embedded village. If empty, Chroma runs in the village's process."
    )
    memory_embedding_model: str = Field(
        "Xenova/all-MiniLM-L6-v2",
        description=(
            "The embedding model: an ONNX model's name on Hugging Face, or its folder. With "
            "`MEMORY_EMBEDDING_URL`, it is the name of a model on that server."
        ),
    )
    memory_embedding_url: OptionalLaneUrl = Field(
        "", description="An Ollama server that computes the embeddings. If empty, the village computes them."
    )
    memory_embedding_api_token: ApiToken = Field(
        "", repr=False, description="The bearer token for `MEMORY_EMBEDDING_URL`."
    )
    memory_rerank: bool = Field(False, description="Reorder the best search results with a cross-encoder model.")
    memory_rerank_model: str = Field(
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        description="The cross-encoder: a BERT model's name on Hugging Face, or its folder.",
    )
    memory_graph: bool = Field(False, description="Keep a graph of the relations between memories in Neo4j.")
    memory_neo4j_url: Annotated[str, with_scheme("bolt", "bolt+s", "neo4j", "neo4j+s")] = Field(
        "bolt://127.0.0.1:7687", description="The Neo4j server for an embedded village. The stack runs its own."
    )
    memory_neo4j_user: str = Field("neo4j", description="The user name for `MEMORY_NEO4J_URL`.")
    memory_neo4j_password: str = Field("", repr=False, description="The password for `MEMORY_NEO4J_URL`.")


class HostSettings(SettingsGroup):
    """Folders, addresses and ports"""

    root: Path = Field(
        default_factory=default_root,
        description=(
            "The folder for all of the village's data. A relative path starts at the folder of the `.env`. If "
            "`XDG_DATA_HOME` is set, the default is `ai-village` in that folder."
        ),
    )
    memory_bind: IPvAnyAddress = Field(
        "127.0.0.1", validate_default=True, description="The IP address on which the memory gateway listens."
    )
    memory_port: Port = Field(8090, description="The memory gateway's port.")
    webui_bind: IPvAnyAddress = Field(
        "127.0.0.1", validate_default=True, description="The IP address on which the Observatory listens."
    )
    webui_port: Port = Field(8080, description="The Observatory's port.")
    mcp_bind: IPvAnyAddress = Field(
        "127.0.0.1", validate_default=True, description="The IP address on which the MCP server listens."
    )
    mcp_port: Port | None = Field(
        None, description="The MCP server's port. If empty, the stack uses 8091, and an embedded village opens none."
    )
    mcp_url: Annotated[str, AfterValidator(check_public_origin)] = Field(
        "", description="The HTTPS address of your proxy for the MCP server, if clients connect from other machines."
    )
    commons_disks: Annotated[str, readable_by(parse_disks)] = Field(
        "",
        description=(
            "More folders for residents to share, such as `data=/mnt/big,scratch=/mnt/fast`. Each appears under "
            "`/disks` in the sandbox."
        ),
    )
    browser: bool = Field(
        False,
        description="Provide [a web browser](../guides/browser.md) to residents who have the `browser` capability.",
    )
    fork: bool = Field(
        False,
        description=(
            "`village fork` sets this. Environment variables then cannot change the village's root, ports or "
            "shared folders, so that the fork cannot write to its parent's data."
        ),
    )
    serve_ollama: bool = Field(
        False, description="Start Ollama for each lane on this machine at which none is running."
    )
    model_fallback: bool = Field(
        False,
        description=(
            "On the first run, switch to a model from Hugging Face if Ollama's registry cannot be reached. That "
            "run then removes this key from the `.env`."
        ),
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
        "ai-village",
        pattern=r"^[a-z][a-z0-9-]{0,29}$",
        description="The prefix for the names of all containers and systemd units.",
    )
    base_image: str = Field(
        "debian:trixie-slim", description="The Debian 13 image that the village's images are built on."
    )
    nursery: bool = Field(False, description="Start the nursery, which is the container that has the GPUs.")
    nursery_image: Literal["nursery", "nursery-torch"] = Field(
        "nursery", description="The nursery's image. `nursery-torch` adds PyTorch, which training needs."
    )
    nursery_gpus: bool = Field(
        True, description="Give the nursery the host's GPUs. On a host with none, set it to false to train on the CPU."
    )
    habitat_packages: Annotated[str, AfterValidator(check_packages)] = Field(
        "", description="More Debian packages to install for residents, such as `sqlite3 graphviz`."
    )
    forge: bool = Field(
        False, description="Start the forge, a container in which residents with `builder` can run Podman."
    )
    memory_neo4j_image: str = Field(
        "docker.io/library/neo4j:5.26.30-community",
        description="The graph database's image. The alternative, `localhost/ai-village-arcadedb`, is built locally.",
    )
    memory_projection_mib: Count = Field(
        2048, description="The memory limit for Chroma, for Neo4j, and for each service that runs search models."
    )
    relay_ports: str = Field(
        "11434",
        pattern=r"^[0-9]{1,5}(-[0-9]{1,5})?$",
        description=(
            "With plain `podman compose`, the port or range of ports of the lanes on this host. `village up` "
            "ignores it, and takes the ports from the residents' URLs."
        ),
    )
    egress_allow: Annotated[str, readable_by(parse_allowlist)] = Field(
        "",
        description=(
            "More hosts [that residents may reach](stack.md#egress), separated by commas. Include `none` to drop "
            "the built-in list."
        ),
    )
    service_memory_mib: Count = Field(
        512, description="The memory limit for each service's container. 0 means no limit."
    )
    service_pids: Count = Field(256, description="The most processes in each service's container. 0 means no limit.")
    habitat_memory_mib: Count = Field(
        16384, description="The memory limit for each container that runs residents' commands. 0 means no limit."
    )
    habitat_pids: Count = Field(
        8192, description="The most processes in each container that runs residents' commands. 0 means no limit."
    )
    habitat_cpus: Annotated[float, Field(ge=0, le=4096)] = Field(
        0, description="The most CPU cores for each container that runs residents' commands. 0 means no limit."
    )


class OutsideSettings(SettingsGroup):
    """Proxies, updates and backups"""

    http_proxy: str = Field(
        "",
        repr=False,
        description="Your proxy for outgoing HTTP. Image builds, calls to lanes and residents' traffic use it.",
    )
    https_proxy: str = Field("", repr=False, description="Your proxy for outgoing HTTPS.")
    no_proxy: str = Field("", description="The host names and addresses to reach without the proxy.")
    ca_bundle: str = Field(
        "",
        description="A file of all the certificates that containers and builds trust. If empty, the host's are used.",
    )
    auto_update: bool = Field(
        False, description="Let [the weekly timer](stack.md#maintenance) update the host's packages."
    )
    backup_dir: str = Field(
        "",
        description=(
            "The folder for [scheduled backups](../guides/backups.md#scheduled-backups). If empty, none are made."
        ),
    )
    backup_hours: Annotated[float, Field(gt=0, le=8760)] = Field(
        24, description="The time between two scheduled backups."
    )
    backups_kept: PositiveCount = Field(7, description="How many scheduled backups are kept. Older ones are deleted.")
    auto_reboot: bool = Field(False, description="Reboot the host after an automatic update that changed something.")


def proxy_variables(settings: OutsideSettings) -> dict[str, str]:
    """Returns the environment variables for those proxy settings that have a value."""
    variables = {"http_proxy": settings.http_proxy, "https_proxy": settings.https_proxy, "no_proxy": settings.no_proxy}
    return {name: value for name, value in variables.items() if value}


class ResidentDefaults(SettingsGroup):
    """Defaults for resident blocks"""

    default_num_ctx: ContextSize = Field(8192, description="The value for residents whose block has no `NUM_CTX`.")
    default_num_predict: PositiveCount = Field(
        768, description="The value for residents whose block has no `NUM_PREDICT`."
    )
    default_think_level: ThinkLevel = Field(
        "medium", description="The value for residents whose block has no `THINK_LEVEL`."
    )
    default_keep_alive: KeepAlive = Field("10m", description="The value for residents whose block has no `KEEP_ALIVE`.")


class ObservatorySettings(SettingsGroup):
    """The Observatory"""

    signal_auth_user: str = Field(
        "",
        pattern="^[^:]*$",
        description="The user name that visitors need for the contact form. It may not contain a colon.",
    )
    signal_auth_password: str = Field(
        "",
        repr=False,
        description="The password for the contact form. The form is closed until it and the user name are set.",
    )
    webui_max_message_chars: Annotated[int, Field(ge=1, le=MAX_VISITOR_CHARS)] = Field(
        4000, description="The most characters that a visitor's message may have."
    )
    webui_messages_per_hour: PositiveCount = Field(
        20,
        description=(
            "How many messages one IP address may send in an hour. All visitors together may send five times as many."
        ),
    )
    webui_trusted_proxies: Annotated[str, readable_by(parse_networks)] = Field(
        "",
        description=(
            "The addresses or networks of your reverse proxies. Only their `X-Forwarded-For` and "
            "`X-Forwarded-Proto` headers are trusted."
        ),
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

    telemetry_interval_seconds: PositiveSeconds = Field(
        15, description="How often telemetry samples the lanes, the GPUs, the host and the services."
    )
    stall_seconds: PositiveSeconds = Field(
        900, description="The auditor reports a stall when a resident's next turn is overdue by this long."
    )
    gpu_idle_seconds: PositiveSeconds = Field(
        300, description="The auditor reports a leased GPU that has been idle for this long."
    )
    review_model: ModelName | None = Field(
        None, description="A model that regularly reviews the latest public events. If empty, there is no review."
    )
    review_url: LaneUrl = Field(
        "http://127.0.0.1:11434",
        description="The server for the review model. Use one that no resident uses, or reviews will slow it.",
    )
    review_api_type: ApiType = Field("ollama", description="That server's API: `ollama` or `openai`.")
    review_api_token: ApiToken = Field("", repr=False, description="The bearer token for `VILLAGE_REVIEW_URL`.")
    review_interval_seconds: PositiveSeconds = Field(3600, description="The shortest time between two reviews.")
    guard_webhook_url: Annotated[str, AfterValidator(check_webhook)] = Field(
        "", repr=False, description="A webhook to which [alerts](../guides/alerts.md#alerts) are posted as JSON."
    )
    alert_urls: Annotated[str, AfterValidator(check_channels)] = Field(
        "", repr=False, description="Up to five more destinations for alerts, as Apprise URLs separated by spaces."
    )
    heartbeat_url: Annotated[str, AfterValidator(check_webhook)] = Field(
        "",
        repr=False,
        description=(
            "A URL that is fetched every minute while the village is healthy, so that an outside monitor notices "
            "when it is not."
        ),
    )


class LibrarySettings(SettingsGroup):
    """The Library"""

    library_dir: str = Field(
        "",
        description=(
            "The Library's folder of notes, such as an Obsidian vault. If empty, it is `VILLAGE_ROOT/tools/library`."
        ),
    )
    library_documents: str = Field(
        "", description="A folder of documents to add to the Library. The village only reads it."
    )
    library_semantic: bool = Field(
        False, description="Search the Library by meaning as well as by words, using `MEMORY_EMBEDDING_MODEL`."
    )
    library_image_model: str = Field(
        "",
        description=(
            "A model for searching pictures by what they show: a CLIP or SigLIP model in ONNX format, as a name "
            "on Hugging Face or a folder."
        ),
    )
    library_max_file_mib: Annotated[int, Field(ge=1, le=2048)] = Field(
        64, description="The size of the largest PDF or picture that the Library reads."
    )
    library_index_hour: Annotated[int, Field(ge=0, le=23)] = Field(
        3, description="The hour of the day, in UTC, at which the Library's index is updated."
    )


class LookupSettings(SettingsGroup):
    """Look-ups"""

    wikipedia_enabled: bool = Field(
        False,
        description="Let residents and MCP clients search and read Wikipedia. It also needs the user agent below.",
    )
    wikipedia_language: Annotated[str, Caseless] = Field(
        "en", pattern=r"^[a-z]{2,12}(-[a-z]{1,12}){0,2}$", description="The language code of the Wikipedia to use."
    )
    wikipedia_user_agent: str = Field(
        "",
        pattern=r"^[ -~]{0,300}$",
        description="A name and a contact address for your village, which Wikipedia requires.",
    )
    wikipedia_url: WebAddress = Field("", description="The address of a mirror to use instead of Wikipedia.")
    huggingface_enabled: bool = Field(
        False, description="Let residents and MCP clients look up a dataset's licence and files on Hugging Face."
    )
    huggingface_url: WebAddress = Field(
        "https://huggingface.co", description="The address of Hugging Face or of a mirror, for those look-ups."
    )
    lookups_per_minute: Annotated[int, Field(ge=1, le=200)] = Field(
        30, description="How many requests the whole village may send to each of the two sites in a minute."
    )

    @property
    def has_wikipedia(self) -> bool:
        return self.wikipedia_enabled and bool(self.wikipedia_user_agent.strip())


class JudgeSettings(SettingsGroup):
    """The judges' model"""

    judge_model: ModelName | None = Field(
        None,
        description=(
            "The model that [labels texts](../guides/judges.md) for the `classify` action, and decides which "
            "findings raise an alert. If empty, no model does either."
        ),
    )
    judge_url: LaneUrl = Field(
        "http://127.0.0.1:11434",
        description="The server for the judge's model. Use one that no resident uses, or judging will slow it.",
    )
    judge_api_type: ApiType = Field("ollama", description="That server's API: `ollama` or `openai`.")
    judge_api_token: ApiToken = Field("", repr=False, description="The bearer token for `VILLAGE_JUDGE_URL`.")


class WakeSettings(SettingsGroup):
    """Waking a model's host"""

    wake_mqtt_host: str = Field(
        "",
        pattern=r"^[\w.-]*$",
        description=(
            "An MQTT broker's name or IPv4 address, without a port. If the host of the judge's, the review's or "
            "the Library's model does not answer, the village publishes a message there, which you can use to "
            "wake it."
        ),
    )
    wake_mqtt_port: Port = Field(1883, description="The broker's port.")
    wake_mqtt_tls: bool = Field(False, description="Connect to the broker with TLS, as is usual on port 8883.")
    wake_mqtt_user: str = Field("", description="The user name for the broker, if it needs one.")
    wake_mqtt_password: str = Field("", repr=False, description="The password for the broker.")
    wake_mqtt_topic: str = Field(
        "ai-village/wake",
        pattern=r"^[^+#]+$",
        description="The topic to publish to. `{host}` is replaced by the name of the sleeping host.",
    )
    wake_mqtt_payload: str = Field(
        "{host}", description="The message to publish. `{host}` is replaced by the name of the sleeping host."
    )
    wake_interval_seconds: PositiveSeconds = Field(
        300, description="The shortest time between two messages from one service about the same host."
    )
    wake_lanes: bool = Field(False, description="Also wake the hosts of the residents' lanes.")


class FederationSettings(SettingsGroup):
    """Other villages"""

    federation_bind: IPvAnyAddress = Field(
        "127.0.0.1", validate_default=True, description="The IP address on which the gateway to other villages listens."
    )
    federation_port: Port = Field(FEDERATION_PORT, description="The gateway's UDP port.")
    federation_interval_seconds: PositiveSeconds = Field(
        600, description="How often the village reads each peer's feed and checks its journal."
    )


class DatasetSettings(SettingsGroup):
    """Exports"""

    dataset_licence: Licence = Field(
        "", description="The licence that an export's dataset card states, as an id such as `cc-by-4.0`."
    )
    dataset_citation: Citation = Field(
        "", description="The citation that an export's dataset card asks readers to use."
    )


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
