"""The commands for k-means and its kin."""

COMMANDS = []
