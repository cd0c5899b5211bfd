"""The commands for principal components, t-SNE and clusters by density."""

COMMANDS = []
