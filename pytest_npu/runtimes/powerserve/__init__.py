"""PowerServe."""
