"""The record of a run, and every view of it."""
