"""What `pytest-npu init` finds, and the files that it writes."""
