"""What runs and follow-up work are handed: the world outside them, and their time."""
