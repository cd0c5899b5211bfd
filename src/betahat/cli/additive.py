"""The command for gam."""

COMMANDS = []
