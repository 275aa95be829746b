"""The order in which flats are shown."""

from collector.app.flats import find_flats
from collector.app.index.file import Index
from tests.support.search import Search


def test_a_searchs_flats_are_newest_first_from_its_first_poll_on(local, site, hunt):
    hunter = hunt(local, search := Search(site, 25))
    search.add()
    search.flats[12].price -= 100
    hunter.poll(days=1)
    (index := Index(local.store)).refresh()
    shown = [flat.source_item_id for flat in find_flats(index, limit=30).flats]
    assert shown == [f"/expose/{flat.number}" for flat in search.flats]
