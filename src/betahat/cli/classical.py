"""The commands for the classical tests."""

COMMANDS = []
