"""`village replay`."""
