import pytest

from tests.browser.conftest import DESKTOP, PHONE
from tests.support.page import Portal

pytestmark = pytest.mark.integration
FLAT = "/flat?source=acme&id=1"


def titles(page):
    return page.locator(".card h2").all_inner_texts()


@pytest.mark.parametrize("has_script", [True, False])
def test_filtering_sorting_and_saving(new_page, portal, has_script):
    page = new_page(java_script_enabled=has_script)
    page.goto("/")
    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Rent up to", exact=True).fill("700")
    page.get_by_role("button", name="Apply filters").click()
    page.get_by_role("heading", name="3 flats").wait_for()
    with page.expect_navigation():
        page.get_by_label("Order").select_option("Highest rent")
        if not has_script:
            page.get_by_role("button", name="Sort").click()
    assert titles(page) == ["Flat 3", "Flat 2", "Flat 1"]
    assert page.url.endswith("/?price_max=700&sort=-price") == has_script
    page.get_by_role("button", name="Save").first.click()
    page.get_by_role("button", name="Save", pressed=True).wait_for()
    with page.expect_navigation():
        page.get_by_role("link", name="Saved").click()
    assert titles(page) == ["Flat 3"]


def test_hiding_is_undone_by_keyboard(page, portal):
    page.goto("/?price_max=500")
    page.get_by_role("link", name="Flat 1").focus()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.get_by_text("It sends no more alerts").wait_for()
    page.keyboard.press("Enter")
    page.get_by_text("No longer hidden").wait_for()
    page.reload()
    assert titles(page) == ["Flat 1"]


def test_two_people_write_a_note(new_page, portal):
    pages = new_page(), new_page()
    for page in pages:
        page.goto(FLAT)
    for page, note in zip(pages, ("Viewing at six\nBring papers", "Ask about pets"), strict=True):
        page.get_by_role("textbox", name="Note").fill(note)
        with page.expect_navigation():
            page.get_by_role("button", name="Save note").click()
    assert "Bring papers" in page.locator(".notice").inner_text()
    page.get_by_label("Viewing").check()
    page.get_by_role("button", name="Save note").click()
    page.get_by_text("are saved").wait_for()
    assert page.get_by_role("textbox", name="Note").input_value() == "Ask about pets"
    assert page.locator(".summary .badge").inner_text() == "Viewing"


def test_a_broken_photo_leaves_the_placeholder_and_no_referrer(page, shell, site):
    portal = Portal(shell, site)
    portal.rows[1]["image"] = f"{site.url}/refused.jpg"
    portal.poll()
    page.goto("/?price_max=600")
    page.locator(".card", has_text="Flat 1").locator("img").wait_for(state="detached")
    assert page.locator(".photo img").count() == 1
    assert [request.headers["Referer"] for request in site.requests_to("/refused.jpg")] == [None]


def test_the_map_works_with_no_tiles_and_by_keyboard(page, portal, other_site, page_url):
    page.goto("/map")
    page.get_by_text("The streets could not be loaded").wait_for()
    assert other_site.requests[0].headers["Referer"] == f"{page_url}/"
    page.goto("/map?price_max=500")
    page.get_by_role("button", name="€500").press("Enter")
    page.get_by_role("link", name="Flat 1").click()
    page.locator(".small-map .pin").wait_for()


def test_flats_with_only_a_postcode_look_approximate_and_fan_out(page, shell, site, monkeypatch):
    (shell.folder / "DE.txt").write_text("DE\t12345\tTown\t\t\t\t\t\t\t51.3\t12.3\t4\n")
    monkeypatch.setenv("COLLECTOR_POSTCODES", str(shell.folder))
    portal = Portal(shell, site, country="DE")
    for row in portal.rows.values():
        row |= {"latitude": None, "postcode": "12345"}
    portal.poll()
    page.goto("/map?district=Hill")
    assert page.locator(".cluster.approximate").inner_text() == "2 flats\nfrom €1100"
    page.get_by_role("button", name="2 flats").press("Enter")
    page.locator(".pin.approximate", has_text="€1200").click()
    page.get_by_role("link", name="Flat 8").wait_for()
    assert page.locator("path.area").count() == 1


@pytest.mark.parametrize("viewport", [PHONE | {"width": 320}, DESKTOP])
def test_every_screen_fits_its_width(new_page, shell, site, viewport):
    portal = Portal(shell, site)
    portal.rows[1] |= {"title": "Wohnung" * 30, "description": "x" * 500, "district": "Bezirk" * 10}
    portal.poll()
    page = new_page(viewport=viewport, color_scheme="dark")
    for path in ("/", FLAT, "/map", "/market", "/devices"):
        assert page.goto(path).status == 200
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"], path
