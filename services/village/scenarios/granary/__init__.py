"""A famine, with fast thinking by each villager and slow thinking by a council."""
