"""Finding groups and directions in a table that has no response."""
