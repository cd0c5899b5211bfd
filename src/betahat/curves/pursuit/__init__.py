"""The parts of projection pursuit regression."""
