"""Models of categories: multinomial and log-linear."""
