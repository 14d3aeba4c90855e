# Podman, Buildah and Skopeo for builders: podman compose -f compose.yaml -f compose/forge.yaml up
services:
  forge:
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-forge
    image: localhost/ai-village-forge
    build:
      context: .
      dockerfile: images/Containerfile
      target: forge
      additional_contexts:
        package: ${VILLAGE_PACKAGE:-./services/village}
        built-first: service:habitat
      secrets: [ca]
      args:
        BASE_IMAGE: ${VILLAGE_BASE_IMAGE:-debian:trixie-slim}
        PIP_INDEX_URL: ${PIP_INDEX_URL:-}
        http_proxy: ${HTTP_PROXY:-${http_proxy:-}}
        https_proxy: ${HTTPS_PROXY:-${https_proxy:-}}
        no_proxy: ${NO_PROXY:-${no_proxy:-}}
    healthcheck: {interval: 30s, timeout: 30s, retries: 4, test: [CMD, village-healthy, forge]}
    user: "1000:1000"
    userns_mode: keep-id:uid=1000,gid=1000
    read_only: true
    cap_drop: [ALL]
    # no-new-privileges would stop newuidmap, and a masked /proc would stop a nested container from mounting its own.
    security_opt: [unmask=/proc/*]
    init: true
    http_proxy: false
    restart: always
    labels: {ai-village.stack: "${VILLAGE_STACK_NAME:-ai-village}"}
    cap_add: [SETUID, SETGID, CHOWN, KILL, SYS_CHROOT]
    mem_limit: ${VILLAGE_HABITAT_MEMORY_MIB:-16384}m
    pids_limit: ${VILLAGE_HABITAT_PIDS:-8192}
    cpus: ${VILLAGE_HABITAT_CPUS:-0}
    networks: [sandboxes]
    environment: {VILLAGE_PROXY: "http://egress:3128"}
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/forge", target: /village/run/forge}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/homes", target: /home, bind: {propagation: nosuid}}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/commons", target: /commons, bind: {propagation: nosuid}}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/stewardship", target: /stewardship, bind: {propagation: nosuid}}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/etc", target: /etc/village, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/doors", target: /run/village, read_only: true}
      - {type: bind, source: "${VILLAGE_CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}", target: /etc/ssl/certs/ca-certificates.crt, read_only: true}
