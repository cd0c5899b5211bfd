"""The loops of projection pursuit."""
