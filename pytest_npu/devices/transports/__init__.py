"""Ways to move bytes to a device and start a command there."""
