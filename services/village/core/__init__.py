"""What every service stands on: settings, storage, tokens and app plumbing."""
