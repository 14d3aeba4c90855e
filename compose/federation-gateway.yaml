# After federation.yaml: opens the one UDP port, for VILLAGE_FEDERATION=gateway.
services:
  federation:
    ports: ["${VILLAGE_FEDERATION_BIND:-127.0.0.1}:${VILLAGE_FEDERATION_PORT:-47042}:47042/udp"]
