"""A portal whose script draws its cards, and recordings of it."""

import json
import tomllib

from tests.support.site import Reply

JSON = {"Content-Type": "application/json"}
HOMES = [{"ref": 7126 - n, "name": f"Helle Wohnung {n}", "rent": 700 + 137 * n % 400} for n in range(1, 26)]
TOWNS = {"items": [{"id": n, "name": f"Town {n}"} for n in range(40)]}
CARD = '<article><a href="/flat/${home.ref}"><h3>${home.name}</h3></a><b>${home.rent} €</b></article>'


def html(markup, **headers):
    page = f'<!doctype html><html lang="de"><title>Mietwohnungen</title><body>{markup}</body></html>'
    return Reply(page.encode(), headers={"Content-Type": "text/html; charset=utf-8", **headers})


def drawing(fetch, homes="found.hits", before="", card=CARD, **headers):
    """A page that fetches and draws."""
    draw = f"found => app.innerHTML = {homes}.map(home => `{card}`).join('')"
    script = f"{before}; fetch({fetch}).then(reply => reply.json()).then({draw})"
    return html(f'<div id="app"></div><script>{script}</script>', **headers)


def posting(path, body, **headers):
    return f"'{path}', " + json.dumps({"method": "POST", "headers": JSON | headers, "body": json.dumps(body)})


def hits(start=0):
    return {"hits": HOMES[int(start) : int(start) + 10], "total": len(HOMES)}


def entry(url, reply, body=None, headers=JSON, kind="application/json"):
    request = {"method": "GET", "url": url, "headers": [{"name": x, "value": y} for x, y in headers.items()]}
    if body is not None:
        text = body if isinstance(body, str) else json.dumps(body)
        request |= {"method": "POST", "postData": {"mimeType": headers["Content-Type"], "text": text}}
    text = reply if isinstance(reply, str) else json.dumps(reply)
    return {"request": request, "response": {"status": 200, "content": {"mimeType": kind, "text": text}}}


def har(page, *entries):
    first = entry(page, html("<div id=app></div>").body.decode(), kind="text/html")
    return json.dumps({"log": {"version": "1.2", "entries": [first, *entries]}}).encode()


def follow(shell, target):
    """The keys that `add` writes, and the listings that they collect."""
    added = shell("add", target)
    assert added.code == 0, added.err
    (options,) = tomllib.loads((shell.folder / "sources.toml").read_text("utf-8"))["sources"].values()
    assert (result := shell("run")).code == 0, result.err
    return options, shell("export").lines
