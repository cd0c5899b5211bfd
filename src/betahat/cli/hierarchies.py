"""The commands for hierarchies and silhouettes."""

COMMANDS = []
