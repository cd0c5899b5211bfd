"""The commands for planning an experiment."""

COMMANDS = []
