"""The files that one model needs on one target, and how they get there."""
