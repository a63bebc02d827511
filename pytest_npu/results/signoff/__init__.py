"""Holds runs against what a release must show."""
