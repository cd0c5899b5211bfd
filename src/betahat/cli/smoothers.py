"""The command for loess."""

COMMANDS = []
