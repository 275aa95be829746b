"""Sends due sources to a queue as tasks, and works them off it."""
