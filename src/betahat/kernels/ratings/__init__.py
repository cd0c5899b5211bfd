"""Loops over sparse tables of ratings."""
