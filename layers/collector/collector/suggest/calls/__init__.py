"""Finds the call by which a page's script fetches its listings, so that a poll needs no browser."""
