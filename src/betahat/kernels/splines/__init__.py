"""Loops for splines."""
