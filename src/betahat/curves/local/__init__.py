"""The parts of local regression."""
