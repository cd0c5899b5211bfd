"""Ensembles of any models."""
