from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from collector.state.slots import next_slot

NOW = datetime(2026, 3, 1, tzinfo=UTC)
PERIODS = st.integers(30, 604_800).map(lambda seconds: timedelta(seconds=seconds))


@given(st.text(), PERIODS, st.floats(0, 0.999))
def test_a_late_run_does_not_move_the_next(source_id, every, lateness):
    slot = next_slot(source_id, every, started=NOW, was_due=None)
    assert next_slot(source_id, every, started=slot + every * lateness, was_due=slot) == slot + every


@given(st.text(), PERIODS)
def test_a_first_run_is_not_followed_at_once_by_another(source_id, every):
    gap = next_slot(source_id, every, started=NOW, was_due=None) - NOW
    assert timedelta(seconds=15) <= gap <= every + timedelta(minutes=1)


def test_sources_added_together_spread_over_the_period():
    slots = {next_slot(f"s{n}", timedelta(hours=1), started=NOW, was_due=None).minute for n in range(600)}
    assert len(slots) == 60
