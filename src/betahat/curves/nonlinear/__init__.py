"""The parts of nonlinear least squares."""
