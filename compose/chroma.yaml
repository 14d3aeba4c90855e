# Chroma, on a network that it shares only with the gateway. It needs models.yaml.
services:
  memory:
    networks: [vectors]
    environment: {MEMORY_SEMANTIC: "true", MEMORY_CHROMA_URL: "http://chroma:8000"}

  chroma:
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-chroma
    image: localhost/ai-village-chroma
    build:
      context: .
      dockerfile: images/Containerfile
      target: chroma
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
    healthcheck: {interval: 30s, timeout: 30s, retries: 4, test: [CMD, village-healthy, "8000"]}
    networks: [vectors]
    read_only: true
    user: "1000:1000"
    userns_mode: keep-id:uid=1000,gid=1000
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    init: true
    http_proxy: false
    restart: always
    labels: &labels {ai-village.stack: "${VILLAGE_STACK_NAME:-ai-village}"}
    mem_limit: ${MEMORY_PROJECTION_MIB:-2048}m
    pids_limit: ${VILLAGE_HABITAT_PIDS:-8192} # it starts threads for every core
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/chroma", target: /data}

networks:
  vectors: {name: "${VILLAGE_STACK_NAME:-ai-village}-vectors", labels: *labels, internal: true}
