"""The web pages. Nothing that they show reaches a resident."""
