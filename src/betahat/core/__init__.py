"""Errors, the values that results are presented as, threads and progress."""
