"""The only way out of a sandbox: Squid, with an allowlist."""
