"""The parts of an A/B test."""
