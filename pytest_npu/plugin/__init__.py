"""The pytest side: options, collection, fixtures and reporting."""
