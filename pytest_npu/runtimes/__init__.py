"""One file a runtime: its files, its command lines and a pure parser."""
