# Follows other villages' feeds: podman compose -f compose.yaml -f compose/federation.yaml up
services:
  federation:
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-federation
    image: localhost/ai-village-federation
    build:
      context: .
      dockerfile: images/Containerfile
      target: federation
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
    healthcheck: {interval: 30s, timeout: 30s, retries: 4, test: [CMD, village-healthy, federation]}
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
    networks: [peers]
    environment:
      VILLAGE_FEDERATION: ${VILLAGE_FEDERATION:-feeds}
      VILLAGE_FEDERATION_INTERVAL_SECONDS: ${VILLAGE_FEDERATION_INTERVAL_SECONDS:-600}
      http_proxy: ${HTTP_PROXY:-${http_proxy:-}}
      https_proxy: ${HTTPS_PROXY:-${https_proxy:-}}
      no_proxy: ${NO_PROXY:-${no_proxy:-}}
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/federation", target: /village/run/federation}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/secrets/federation", target: /village/secrets/federation}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/secrets/callers", target: /village/secrets/callers, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/commons", target: /village/run/commons, read_only: true}
      - {type: bind, source: "${VILLAGE_CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}", target: /etc/ssl/certs/ca-certificates.crt, read_only: true}

networks:
  peers:
    name: ${VILLAGE_STACK_NAME:-ai-village}-peers
    labels: {ai-village.stack: "${VILLAGE_STACK_NAME:-ai-village}"}
    driver_opts: {isolate: strict}
