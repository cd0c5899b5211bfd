"""Smooth and nonlinear models."""
