"""Loops for clustering around centres."""
