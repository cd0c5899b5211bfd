"""Penalised regression splines, the usual way to fit a gam."""
