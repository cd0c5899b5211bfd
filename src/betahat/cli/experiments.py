"""The commands for A/B and A/A tests."""

COMMANDS = []
