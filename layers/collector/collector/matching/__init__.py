"""Decides which listings are one flat."""
