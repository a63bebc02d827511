"""How to probe, quote, measure and kill on each operating system."""
