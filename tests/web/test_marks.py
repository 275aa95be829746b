import pytest

from tests.support.page import texts

pytestmark = pytest.mark.usefixtures("portal")
FLAT = "?source=acme&id=1"


def write(client, **form):
    return client.post(f"/flat/note{FLAT}", data=form, follow_redirects=True)


def test_two_people_who_save_do_not_undo_each_other(client):
    for _ in range(2):
        client.post(f"/flat/toggle{FLAT}", data={"saved": "1"})
    assert texts(client.get("/?show=saved"), ".card h2") == ["Flat 1"]
    client.post(f"/flat/toggle{FLAT}", data={"saved": "0"})
    assert texts(client.get("/?show=saved"), ".empty h2") == ["No saved flats"]


def test_a_hidden_flat_is_only_among_the_hidden(client):
    client.post(f"/flat/toggle{FLAT}", data={"hidden": "1"})
    assert texts(client.get("/"), "h1") == ["7 flats"]
    assert texts(client.get("/?show=hidden"), ".card h2") == ["Flat 1"]


@pytest.mark.parametrize(
    ("referrer", "target"),
    [("http://localhost/?q=a", "http://localhost/?q=a"), ("http://localhost.evil.example/", f"/flat{FLAT}")],
)
def test_a_toggle_returns_only_to_this_page(client, referrer, target):
    assert (
        client.post(f"/flat/toggle{FLAT}", data={"saved": "1"}, headers={"Referer": referrer}).location
        == target
    )


def test_a_note_and_a_stage_from_two_people_are_both_kept(client):
    write(client, note="Ring <b>twice</b>")
    assert texts(write(client, stage="viewing"), "textarea") == ["Ring <b>twice</b>"]
    assert texts(client.get("/?show=viewing"), ".card .note") == ["Ring <b>twice</b>"]


def test_a_conflict_shows_both_notes_and_can_be_settled(client):
    write(client, note="Theirs", stage="applied")
    response = write(client, note="Mine")
    assert response.status_code == 409
    assert texts(response, ".notice p") == ["Their note: Theirs"]
    assert texts(response, "textarea, label:has([checked])") == ["Applied", "Mine"]
    assert 'name="seen_note" value="Theirs"' in response.text
    assert texts(write(client, seen_note="Theirs", note="Both"), "textarea") == ["Both"]


def test_a_refused_note_comes_back_as_it_was_typed(client, shell):
    assert texts(write(client, note="x" * 6000), "textarea") == ["x" * 6000]
    shell("purge", "acme", "1")
    response = write(client, note="Too late")
    assert (response.status_code, texts(response, "textarea")) == (422, ["Too late"])
