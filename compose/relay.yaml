# Offers the runner, the tools and telemetry, and no sandbox, an Ollama on the host's loopback:
# podman compose -f compose.yaml -f compose/relay.yaml up
services:
  relay:
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-relay
    image: localhost/ai-village-relay
    build:
      context: .
      dockerfile: images/Containerfile
      target: relay
      additional_contexts:
        package: ${VILLAGE_PACKAGE:-./services/village}
        built-first: service:commons
      secrets: [ca]
      args:
        BASE_IMAGE: ${VILLAGE_BASE_IMAGE:-debian:trixie-slim}
        PIP_INDEX_URL: ${PIP_INDEX_URL:-}
        http_proxy: ${HTTP_PROXY:-${http_proxy:-}}
        https_proxy: ${HTTPS_PROXY:-${https_proxy:-}}
        no_proxy: ${NO_PROXY:-${no_proxy:-}}
    healthcheck: {interval: 30s, timeout: 30s, retries: 4, test: [CMD, village-healthy, relay]}
    network_mode: pasta:-T,${VILLAGE_RELAY_PORTS:-11434}
    command: ["${VILLAGE_RELAY_PORTS:-11434}"]
    user: "1000:1000"
    userns_mode: keep-id:uid=1000,gid=1000
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    init: true
    http_proxy: false
    restart: always
    labels: {ai-village.stack: "${VILLAGE_STACK_NAME:-ai-village}"}
    mem_limit: ${VILLAGE_SERVICE_MEMORY_MIB:-512}m
    pids_limit: ${VILLAGE_SERVICE_PIDS:-256}
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/relay", target: /village/run/relay}
