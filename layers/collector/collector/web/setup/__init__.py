"""The screens that edit sources.toml. They are imported only where there is such a file to edit."""

from flask import Blueprint

BLUEPRINTS: list[Blueprint] = []
