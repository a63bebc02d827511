"""Good text and garbage, on which `check_text` is scored."""
