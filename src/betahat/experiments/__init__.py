"""Classical tests, and the planning and analysis of experiments."""
