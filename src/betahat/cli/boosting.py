"""The commands for boosting."""

COMMANDS = []
