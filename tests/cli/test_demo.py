import re

from tools import demo


def test_the_demo_stores_nothing_twice_and_then_shows_a_new_listing_a_price_cut_and_a_removal(shell, capsys):
    assert demo.main() == 0
    first = capsys.readouterr()
    assert ("300 new listings from 4 sources" in first.out, first.err) == (True, "")
    for stored in (301, 302):
        assert demo.main() == 0
        again = capsys.readouterr().out
        assert f"holds {stored} listings, 0 of them stored twice" in again
        assert re.search(r"\n  removed .*\n  changed .* a month, was .*\n  new ", again)
    assert [path.name for path in shell.folder.iterdir()] == [".collector-demo"]
