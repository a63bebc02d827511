"""Plans the cases and executes them."""
