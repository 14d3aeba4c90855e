"""Offers chosen ports of the host's loopback to the runner and telemetry, as Unix sockets."""
