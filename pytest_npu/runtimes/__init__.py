"""Each runtime: its files, its command lines and a pure parser."""
