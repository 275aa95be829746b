"""Decides that a listing is removed: by a pass that lacks it, or by its own link."""
