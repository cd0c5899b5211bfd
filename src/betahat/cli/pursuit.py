"""The command for projection pursuit."""

COMMANDS = []
