"""What the classical tests and the planning of experiments share."""
