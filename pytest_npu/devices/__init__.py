"""Finds devices, shares them out and runs programs on them."""
