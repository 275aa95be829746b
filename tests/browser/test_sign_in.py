import pytest

pytestmark = pytest.mark.integration


def test_a_link_from_devices_signs_another_browser_in(new_page):
    mine, theirs = new_page(), new_page()
    theirs.context.clear_cookies()
    assert theirs.goto("/").status == 401
    mine.goto("/devices")
    mine.get_by_role("button", name="Make a sign-in link").click()
    theirs.goto(mine.get_by_label("This link works once").input_value())
    theirs.get_by_role("link", name="Devices").wait_for()
    mine.get_by_role("button", name="Sign everyone else out").click()
    mine.get_by_text("Every other browser is signed out").wait_for()
    assert theirs.goto("/").status == 401
