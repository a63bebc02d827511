"""Real servers that stand in for phones and a Windows box."""
