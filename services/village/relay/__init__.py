"""Offers chosen ports of the host's loopback to the runner, as Unix sockets."""
