# Neo4j, on a network that it shares only with the gateway. Its password derives from the village's key.
services:
  memory:
    networks: [graph]
    environment: {MEMORY_GRAPH: "true", MEMORY_NEO4J_URL: "bolt://neo4j:7687"}
    volumes:
      - &login {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/secrets/neo4j", target: /village/secrets/neo4j, read_only: true}

  neo4j:
    container_name: ${VILLAGE_STACK_NAME:-ai-village}-neo4j
    image: ${MEMORY_NEO4J_IMAGE:-docker.io/library/neo4j:5.26.30-community}
    healthcheck: {interval: 30s, timeout: 30s, retries: 4, test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/7687"]}
    networks: [graph]
    environment:
      NEO4J_AUTH_FILE: /run/login/auth
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_http_enabled: "false"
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
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/neo4j/data", target: /data}
      - {type: bind, source: "${VILLAGE_ROOT:-~/.local/share/ai-village}/neo4j/logs", target: /logs}
      - {<<: *login, target: /run/login}

networks:
  graph: {name: "${VILLAGE_STACK_NAME:-ai-village}-graph", labels: *labels, internal: true}
