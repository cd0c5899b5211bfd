"""Loops over every pair of points: distances, silhouettes and hierarchies."""
