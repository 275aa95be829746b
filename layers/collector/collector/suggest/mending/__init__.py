"""Proposes new paths for a source whose site was redesigned, and tries them on its stored listings."""
