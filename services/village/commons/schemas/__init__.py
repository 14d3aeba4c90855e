"""What the commons takes, answers and records: a module for each thing that it keeps."""
