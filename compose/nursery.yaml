# The one container that has the GPUs: podman compose -f compose.yaml -f compose/nursery.yaml up
services:
  nursery:
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-nursery
    image: localhost/ai-village-${VILLAGE_NURSERY_IMAGE:-nursery}
    build:
      context: .
      dockerfile: images/Containerfile
      target: ${VILLAGE_NURSERY_IMAGE:-nursery}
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
    healthcheck: {interval: 30s, timeout: 30s, retries: 4, test: [CMD, village-healthy, nursery]}
    devices: [nvidia.com/gpu=all]
    # NVIDIA's hooks write into the root, which crun before 1.26 makes read-only before it runs them.
    runtime: runc
    shm_size: 2g # PyTorch's data loaders pass batches through it
    user: "1000:1000"
    userns_mode: keep-id:uid=1000,gid=1000
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    init: true
    http_proxy: false
    restart: always
    labels: {ai-village.stack: "${VILLAGE_STACK_NAME:-ai-village}"}
    cap_add: [SETUID, SETGID, CHOWN, KILL]
    mem_limit: ${VILLAGE_HABITAT_MEMORY_MIB:-16384}m
    pids_limit: ${VILLAGE_HABITAT_PIDS:-8192}
    cpus: ${VILLAGE_HABITAT_CPUS:-0}
    networks: [sandboxes]
    environment: {VILLAGE_PROXY: "http://egress:3128"}
    volumes:
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/nursery", target: /village/run/nursery}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/gauges", target: /village/run/gauges}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/homes", target: /home, bind: {propagation: nosuid}}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/commons", target: /commons, bind: {propagation: nosuid}}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/stewardship", target: /stewardship, bind: {propagation: nosuid}}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/etc", target: /etc/village, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/bases", target: /bases, read_only: true}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/sandbox/training", target: /training, bind: {propagation: nosuid}}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/run/doors", target: /run/village, read_only: true}
      - {type: bind, source: "${VILLAGE_CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}", target: /etc/ssl/certs/ca-certificates.crt, read_only: true}
