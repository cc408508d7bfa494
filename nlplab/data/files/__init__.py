"""Reading a user's own files."""
