"""The pytest-npu command, one file a subcommand."""
