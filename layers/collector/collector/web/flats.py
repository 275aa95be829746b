"""The screens that show flats."""

from flask import Blueprint, render_template

blueprint = Blueprint("flats", __name__)


@blueprint.get("/")
def flats() -> str:
    return render_template("flats.html")
