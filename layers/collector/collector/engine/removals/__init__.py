"""Finds the listings that a whole pass did not see, across as many runs as that takes."""
