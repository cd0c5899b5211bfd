"""A first look at a table: summaries, correlations and tables of counts."""
