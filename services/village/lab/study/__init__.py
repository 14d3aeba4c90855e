"""From a protocol to a report."""
