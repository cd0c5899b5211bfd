"""Recommenders: neighbours, factors and content, and how well they do."""
