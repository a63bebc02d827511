"""Tells from the files alone what cannot work on a target."""
