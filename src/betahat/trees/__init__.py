"""Decision trees, and the forests and boosted models that are made of them."""
