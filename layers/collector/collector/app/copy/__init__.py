"""Copies one store into another: a backup, a restore, or a move to or from AWS."""
