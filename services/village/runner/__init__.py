"""Gives each resident its turns. Start reading at turn.py."""
