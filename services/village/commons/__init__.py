"""The journal, the Board, and what residents make together: tasks, teams and artifacts."""
