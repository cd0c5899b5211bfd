"""What the models that are borrowed from scikit-learn share."""
