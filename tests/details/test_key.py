import pytest


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detail": "yes"}, "detail: must be true or a table"),
        ({"detail": {"selct": "main"}}, 'detail.selct: unknown key. Did you mean "select"?'),
        ({"detail": {"select": ["main"]}}, "detail.select: must be a CSS selector"),
        ({"detail": {"select": "p["}}, 'detail.select: "p[" is not a CSS selector'),
        ({"detail": {"drop": ".contact"}}, "detail.drop: must be a list"),
        ({"detail": {"drop": ["p["]}}, 'detail.drop: "p[" is not a CSS selector'),
        ({"detail": {"facts": {"prise": ".rent"}}}, "detail.facts.prise: unknown fact"),
        ({"detail": {"facts": {"price": "p["}}}, 'detail.facts.price: "p[" is not a CSS selector'),
        ({"detail": True, "drop": ["phone"]}, "Give detail its own select or drop"),
        ({"detail": {"drop": []}, "drop": ["phone"]}, "Give detail its own select or drop"),
        ({"connector": "html", "records": "li", "facts": {}, "drop": [".tel"]}, "its own select or drop"),
        ({"link": None}, "this source has no link key"),
    ],
)
def test_a_mistake_is_named(shell, portal, options, message):
    shell.configure(acme={key: x for key, x in portal.source(**options).items() if x is not None})
    result = shell("run")
    assert (result.code, message in result.err, portal.site.requests) == (2, True, []), result.err


@pytest.mark.parametrize("detail", [{"select": "main"}, {"drop": [".contact"]}, False])
def test_a_source_with_drop_may_have_a_detail_that_is_cut_down(shell, portal, detail):
    shell.configure(acme=portal.source(drop=["phone"], detail=detail))
    assert shell("apply").code == 0


def test_a_watched_page_takes_no_default_detail_and_refuses_its_own(shell, site):
    table = f'[sources.watched]\nconnector = "page"\nurl = "{site.url}"\n'
    (shell.folder / "sources.toml").write_text(f"[defaults]\ndetail = true\n{table}")
    assert shell("apply").code == 0
    (shell.folder / "sources.toml").write_text(f"{table}detail = true")
    assert "a page source links to no other page" in shell("apply").err
