"""Classifiers. Those that are borrowed from scikit-learn also regress."""
