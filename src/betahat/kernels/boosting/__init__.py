"""Loops for boosting."""
