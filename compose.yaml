# The stack, for podman-compose. compose/ adds the nursery, the forge and the relay; docs/reference/stack.md explains it all.
# Services call each other over sockets, and are given only the sockets that they call.
name: ${VILLAGE_STACK_NAME:-ai-village}

x-podman: {in_pod: false}

x-service: &service
  user: "1000:1000"
  userns_mode: keep-id:uid=1000,gid=1000
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  init: true
  http_proxy: false
  restart: always
  labels: &labels {ai-village.stack: "${VILLAGE_STACK_NAME:-ai-village}"}
  mem_limit: ${VILLAGE_SERVICE_MEMORY_MIB:-512}m
  pids_limit: ${VILLAGE_SERVICE_PIDS:-256}

x-sandbox: &sandbox
  <<: *service
  cap_add: [SETUID, SETGID, CHOWN, KILL]
  mem_limit: ${VILLAGE_HABITAT_MEMORY_MIB:-16384}m
  pids_limit: ${VILLAGE_HABITAT_PIDS:-8192}
  cpus: ${VILLAGE_HABITAT_CPUS:-0}

x-build: &build
  context: .
  dockerfile: images/Containerfile
  additional_contexts:
    package: &package ${VILLAGE_PACKAGE:-./services/village}
    built-first: service:commons # so that the layers which all share are built once
  secrets: [ca]
  args:
    BASE_IMAGE: ${VILLAGE_BASE_IMAGE:-debian:trixie-slim}
    HABITAT_PACKAGES: ${VILLAGE_HABITAT_PACKAGES:-}
    PIP_INDEX_URL: ${PIP_INDEX_URL:-}
    http_proxy: ${HTTP_PROXY:-${http_proxy:-}}
    https_proxy: ${HTTPS_PROXY:-${https_proxy:-}}
    no_proxy: ${NO_PROXY:-${no_proxy:-}}

x-health: &health {interval: 30s, timeout: 30s, retries: 4}

x-proxies: &proxies
  http_proxy: ${HTTP_PROXY:-${http_proxy:-}}
  https_proxy: ${HTTPS_PROXY:-${https_proxy:-}}
  no_proxy: ${NO_PROXY:-${no_proxy:-}}

x-mounts:
  - &ca {type: bind, source: "${VILLAGE_CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}", target: /etc/ssl/certs/ca-certificates.crt, read_only: true}
  - &callers {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/secrets/callers", target: /village/secrets/callers, read_only: true}
  - &call-runner {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/runner", target: /village/run/runner, read_only: true}
  - &call-commons {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/commons", target: /village/run/commons, read_only: true}
  - &call-memory {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/memory", target: /village/run/memory, read_only: true}
  - &call-authority {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/authority", target: /village/run/authority, read_only: true}
  - &call-tools {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/tools", target: /village/run/tools, read_only: true}
  - &call-sandbox {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/sandbox", target: /village/run/sandbox, read_only: true}

services:
  runner:
    <<: *service
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-runner
    image: localhost/ai-village-runner
    build: {<<: *build, target: runner}
    healthcheck: {<<: *health, test: [CMD, village-healthy, runner]}
    networks: [lanes]
    environment: *proxies
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/runner", target: /village/runner}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/runner", target: /village/run/runner}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/secrets", target: /village/secrets}
      - {type: bind, source: "${VILLAGE_ENV:-./.env}", target: /village/village.env, read_only: true, bind: {create_host_path: false}}
      - {type: bind, source: /proc/sys/kernel/random, target: /village/kernel, read_only: true} # for boot_id
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/relay", target: /village/run/relay, read_only: true}
      - *call-commons
      - *call-memory
      - *call-authority
      - *call-tools
      - *call-sandbox
      - *ca

  commons:
    <<: *service
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-commons
    image: localhost/ai-village-commons
    build: {<<: *build, target: commons, additional_contexts: {package: *package}}
    healthcheck: {<<: *health, test: [CMD, village-healthy, commons]}
    network_mode: none
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/commons", target: /village/commons}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/commons", target: /village/run/commons}
      - *callers

  memory:
    <<: *service
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-memory
    image: localhost/ai-village-memory
    build: {<<: *build, target: memory}
    healthcheck: {<<: *health, test: [CMD, village-healthy, memory]}
    networks: [gateway]
    ports: ["${MEMORY_BIND:-127.0.0.1}:${MEMORY_PORT:-8090}:8090"]
    environment: {MEMORY_GATEWAY_ENABLED: "${MEMORY_GATEWAY_ENABLED:-true}"}
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/memory", target: /village/memory}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/memory", target: /village/run/memory}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/secrets/memory", target: /village/secrets/memory, read_only: true}
      - *callers
      - *call-commons

  authority:
    <<: *service
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-authority
    image: localhost/ai-village-authority
    build: {<<: *build, target: authority}
    healthcheck: {<<: *health, test: [CMD, village-healthy, authority]}
    network_mode: none
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/authority", target: /village/authority}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/authority", target: /village/run/authority}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/secrets/authority", target: /village/secrets/authority, read_only: true}
      - *callers
      - *call-commons

  tools:
    <<: *service
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-tools
    image: localhost/ai-village-tools
    build: {<<: *build, target: tools}
    healthcheck: {<<: *health, test: [CMD, village-healthy, tools]}
    networks: [lanes]
    ports: ["${VILLAGE_MCP_BIND:-127.0.0.1}:${VILLAGE_MCP_PORT:-8091}:8091"]
    environment:
      <<: *proxies
      VILLAGE_MCP_PORT: ${VILLAGE_MCP_PORT:-8091}
      VILLAGE_MCP_URL: ${VILLAGE_MCP_URL:-}
      VILLAGE_LIBRARY_MAX_FILE_MIB: ${VILLAGE_LIBRARY_MAX_FILE_MIB:-64}
      VILLAGE_LIBRARY_INDEX_HOUR: ${VILLAGE_LIBRARY_INDEX_HOUR:-3}
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/tools", target: /village/tools}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/tools", target: /village/run/tools}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/secrets/tools", target: /village/secrets/tools, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/telemetry", target: /village/run/telemetry, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/relay", target: /village/run/relay, read_only: true}
      - *callers
      - *call-runner
      - *call-commons
      - *call-memory
      - *call-authority
      - *ca

  telemetry:
    <<: *service
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-telemetry
    image: localhost/ai-village-telemetry
    build: {<<: *build, target: telemetry}
    healthcheck: {<<: *health, test: [CMD, village-healthy, telemetry]}
    networks: [lanes]
    environment: *proxies
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/telemetry", target: /village/telemetry}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/telemetry", target: /village/run/telemetry}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/secrets/telemetry", target: /village/secrets/telemetry, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/gauges", target: /village/run/gauges, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/egress", target: /village/run/egress, read_only: true}
      # Telemetry never calls the Observatory, and only looks here for the mark that a crash leaves.
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/observatory", target: /village/run/observatory, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/relay", target: /village/run/relay, read_only: true}
      - *callers
      - *call-runner
      - *call-commons
      - *call-memory
      - *call-authority
      - *call-tools
      - *call-sandbox
      - *ca

  observatory:
    <<: *service
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-observatory
    image: localhost/ai-village-observatory
    build: {<<: *build, target: observatory}
    healthcheck: {<<: *health, test: [CMD, village-healthy, observatory]}
    networks: [pages]
    ports: ["${VILLAGE_WEBUI_BIND:-127.0.0.1}:${VILLAGE_WEBUI_PORT:-8080}:8080"]
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/observatory", target: /village/run/observatory}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/secrets/observatory", target: /village/secrets/observatory, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/telemetry", target: /village/run/telemetry, read_only: true}
      - *callers
      - *call-commons
      - *call-runner

  habitat:
    <<: *sandbox
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-habitat
    image: localhost/ai-village-habitat
    build: {<<: *build, target: habitat}
    healthcheck: {<<: *health, test: [CMD, village-healthy, sandbox]}
    networks: [sandboxes]
    environment: {VILLAGE_PROXY: "http://egress:3128"}
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox", target: /village/sandbox}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/sandbox", target: /village/run/sandbox}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/secrets/sandbox", target: /village/secrets/sandbox, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/nursery", target: /village/run/nursery, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/forge", target: /village/run/forge, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/homes", target: /home, bind: {propagation: nosuid}}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/commons", target: /commons, bind: {propagation: nosuid}}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/stewardship", target: /stewardship, bind: {propagation: nosuid}}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/etc", target: /etc/village}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/doors", target: /run/village}
      - *callers
      - *call-commons
      - *call-authority
      - *call-runner
      - *ca

  egress:
    <<: *service
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-egress
    image: localhost/ai-village-egress
    build: {<<: *build, target: egress}
    healthcheck: {<<: *health, test: [CMD, village-healthy, "3128"]}
    networks: [sandboxes, outside]
    environment: {<<: *proxies, VILLAGE_EGRESS_ALLOW: "${VILLAGE_EGRESS_ALLOW:-}"}
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/egress", target: /village/egress, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/egress", target: /village/run/egress}
      - *ca

networks:
  sandboxes: {name: "${VILLAGE_STACK_NAME:-ai-village}-sandboxes", labels: *labels, internal: true}
  gateway: {name: "${VILLAGE_STACK_NAME:-ai-village}-gateway", labels: *labels, internal: true}
  pages: {name: "${VILLAGE_STACK_NAME:-ai-village}-pages", labels: *labels, internal: true}
  lanes: {name: "${VILLAGE_STACK_NAME:-ai-village}-lanes", labels: *labels, driver_opts: {isolate: strict}}
  outside: {name: "${VILLAGE_STACK_NAME:-ai-village}-outside", labels: *labels, driver_opts: {isolate: strict}}

secrets:
  ca: {file: "${VILLAGE_CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}"}
