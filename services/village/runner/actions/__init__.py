"""One file per family of actions: when it is possible, and what it does."""
