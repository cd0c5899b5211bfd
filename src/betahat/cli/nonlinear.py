"""The command for nonlinear least squares."""

COMMANDS = []
