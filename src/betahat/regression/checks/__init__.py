"""The checks of a fitted lm or glm."""
