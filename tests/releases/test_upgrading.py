"""Format 3's follow-up work goes on, in whatever state the old release left it."""

import json
from base64 import b64decode
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from collector.app.copy.transfer import Transfer
from collector.model.state import RecoveryNote
from collector.state.rows import update
from collector.upgrade import upgrade
from tests.releases.sample import serve_flats
from tests.releases.test_samples import at_the_new_port, restored_folder
from tests.support.alerts import Portal, set_alerts
from tests.support.world import World

SAMPLE = json.loads(Path(__file__).with_name("format-3-folder.json").read_text())
MADE_AT = datetime.fromisoformat(SAMPLE["made_at"])
(CHANNELS_LIST,) = (key for key in SAMPLE["archive"] if "/channels/" in key)
MEMORY = [key for key in SAMPLE["archive"] if "/sent/" in key]


@pytest.fixture
def old(request, site, monkeypatch):
    """Flat 13 is remembered, and its message waits."""
    world = World(restored_folder(SAMPLE, request))
    for key, data in SAMPLE["archive"].items():
        world.store.archive.put(key, b64decode(data))
    at_the_new_port(SAMPLE, site, monkeypatch)
    world.stop_the_clock(MADE_AT + timedelta(minutes=1))
    return world


@pytest.fixture
def hook(site):
    portal, hook = serve_flats(site)
    portal.put(13)
    return hook


def leave_a_note(world, **lease):
    """As a run does before it writes flat 13."""
    (head,) = (head for head in world.listings("flats") if head.source_item_id == "13")
    note = RecoveryNote(id="#follow#note#flats", next_run_at=head.at, owed_since=head.at, **lease)
    update(world.store.states, RecoveryNote(id=note.id), lambda _: note)


def upgraded_and_run(world):
    is_done = upgrade(world.store, world.now)
    world.tick(only=["flats"])
    return is_done


@pytest.mark.parametrize("is_copied", [False, True])
def test_what_a_crashed_run_had_not_handed_over_is_sent(old, hook, local, is_copied):
    leave_a_note(old)
    for key in (CHANNELS_LIST, *MEMORY):
        old.store.archive.delete(key)
    if is_copied:
        local.stop_the_clock(old.now())
        Transfer(old.store, local.store, "there", local.now).run()
    world = local if is_copied else old
    assert (upgraded_and_run(world), hook.told) == (True, [("new", "13")])
    assert not [slot for slot in world.store.states.schedule() if slot.source_id.startswith("#")]


def test_a_note_repeats_nothing_that_was_sent_and_is_off_its_channels_list(old, hook):
    leave_a_note(old)
    old.store.archive.delete(CHANNELS_LIST)
    assert (upgraded_and_run(old), hook.told) == (True, [])


def test_a_flat_that_was_sent_is_still_known_on_another_portal(old, hook, site):
    upgraded_and_run(old)
    rival = Portal(site, "rival")
    old._sources = {source.id: source for source in old.store.sources.all()}
    old.define("rival", **rival.keys)
    set_alerts(old, cheap={"to": [hook.entry], "sources": ["flats", "rival"]})
    old.run("rival"), rival.put(13, 14), old.wait(seconds=1), old.run("rival")
    assert hook.told == [("new", "13"), ("new", "14")]


def test_what_the_old_release_leaves_while_it_still_runs_is_moved_later(old, hook):
    token = old.store.states.new_lease_token()
    leave_a_note(old, lease_token=token, lease_until=old.now() + timedelta(minutes=5))
    listed = old.store.archive.get(CHANNELS_LIST)
    old.store.archive.delete(CHANNELS_LIST)
    assert not upgraded_and_run(old)
    old.store.archive.put(CHANNELS_LIST, listed)
    old.wait(minutes=16)
    assert (upgraded_and_run(old), hook.told) == (True, [("new", "13")])


def test_a_damaged_file_of_the_memory_stops_nothing(old, hook):
    old.store.archive.put(MEMORY[0], b"{")
    old.wait(minutes=1)
    assert (upgraded_and_run(old), hook.told) == (True, [("new", "13")])
