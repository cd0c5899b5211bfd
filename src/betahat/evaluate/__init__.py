"""Judging models: splits, confusion, ROC, cross-validation and comparison."""
