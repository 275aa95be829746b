import codecs

import pytest

from collector import SourceError
from collector.http.decoding import Transcoder, decode, detect

FRENCH = '[{"title": "Pièce à louer, très calme – 900 €", "city": "São João"}]'
RUSSIAN = '[{"title": "Сдаётся светлая квартира рядом с метро, с мебелью и балконом, на длительный срок"}]'
JAPANESE = '[{"title": "駅から徒歩五分の明るい賃貸マンションです。家具付きで、すぐに入居できます。"}]'


@pytest.mark.parametrize(
    ("text", "encoding", "declared"),
    [
        (FRENCH, "utf-8", ""),
        (FRENCH, "utf-8", "iso-8859-1"),
        (FRENCH, "utf-8", "utf-16"),
        (FRENCH, "utf-8-sig", "windows-1252"),
        (FRENCH, "cp1252", ""),
        (FRENCH, "cp1252", "utf-8"),
        (FRENCH, "cp1252", "iso-8859-1"),
        (FRENCH, "cp1252", "nonsense"),
        (FRENCH, "cp1252", "base64"),
        (FRENCH, "utf-16", "utf-8"),
        (FRENCH, "utf-16-be", ""),
        (FRENCH, "utf-16-le", ""),
        (FRENCH, "utf-32", ""),
        ('["é"]', "cp1252", ""),
        ('["Größe"]', "cp1252", ""),
        ('["Łódź"]', "iso-8859-2", '"ISO-8859-2"'),
        (RUSSIAN, "cp1251", ""),
        (RUSSIAN, "cp1251", "iso-8859-1"),
        (RUSSIAN, "koi8-r", "koi8-r"),
        (JAPANESE, "shift_jis", "utf-8"),
    ],
)
def test_the_right_characters_whatever_is_declared(text, encoding, declared):
    content_type = f"text/plain; charset={declared}" if declared else "text/plain"
    assert decode(text.encode(encoding), content_type=content_type).utf8.decode() == text


def table(*cells, plain_rows=0):
    rows = [f"Flat {number}" for number in range(plain_rows)] + list(cells)
    return "id,text\r\n" + "".join(f"{number},{text}\r\n" for number, text in enumerate(rows))


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("plain_rows", [0, 100_000])
@pytest.mark.parametrize(
    ("encoding", "cells"),
    [
        ("cp1250", ["Łódź"]),
        ("cp1250", ["Kraków", "Wrocław", "2500 zł"]),
        ("cp1250", ["Plzeň", "České Budějovice"]),
        ("cp1250", ["Győr", "első emelet"]),
        ("cp1254", ["Şişli", "Kiralık daire"]),
        ("cp1251", ["Москва"]),
        ("cp1252", ["£900 pcm", "£950 pcm", "£1250"]),
        ("cp1252", ["45 m²", "210 m³", "Nº 4", "900 €"]),
        ("cp1252", ["Forlì", "è arredato"]),
        ("cp1252", ["St John’s Wood", "Café nearby", "£900"]),
        ("cp1252", ["3ème étage"] * 200),
    ],
)
def test_an_undeclared_table_is_read_wherever_its_accents_are(encoding, cells, plain_rows):
    text = table(*cells, plain_rows=plain_rows)
    assert decode(text.encode(encoding)).utf8 == text.encode()


def test_one_stray_byte_does_not_spoil_utf8():
    assert decode(FRENCH.encode() + b"caf\xe9").utf8.decode() == FRENCH + "café"


def test_a_guess_is_reported_and_the_option_settles_it():
    data = "Łódź".encode("cp1250")
    assert "Set encoding" in decode(data).charset.warning
    settled = decode(data, encoding="cp1250")
    assert (settled.utf8.decode(), settled.charset.warning) == ("Łódź", None)


def test_a_byte_order_mark_is_dropped_under_a_named_encoding():
    assert decode(codecs.BOM_UTF8 + b"[]", encoding="utf-8").utf8 == b"[]"


def test_text_that_is_not_the_named_encoding_is_an_error():
    with pytest.raises(SourceError, match="not valid utf-8"):
        decode(b"caf\xe9", encoding="utf-8")


@pytest.mark.parametrize(
    ("label", "data", "text"),
    [
        ("gb2312", "两室 80㎡ 喆".encode("gbk"), "两室 80㎡ 喆"),
        ("x-gbk", "𠮷".encode("gb18030") + b"\x80", "𠮷€"),
        ("Shift_JIS", "①髙 25㎡".encode("cp932"), "①髙 25㎡"),
        ("x-sjis", "①".encode("cp932"), "①"),
        ("euc-jp", "駅 25".encode("euc_jp") + b"\xad\xd6", "駅 25㎡"),
        ("iso-2022-jp", "駅".encode("iso2022_jp"), "駅"),
        ("ks_c_5601-1987", "똠방".encode("cp949"), "똠방"),
        ("big5", "台北 恒".encode("cp950"), "台北 恒"),
        ("iso-8859-9", "Şişli 900 €".encode("cp1254"), "Şişli 900 €"),
        ("tis-620", "ห้อง…".encode("cp874"), "ห้อง…"),
        ("macintosh", "Café".encode("mac-roman"), "Café"),
        ("x-cp1251", "Да".encode("cp1251"), "Да"),
        ("us-ascii", "900 €".encode("cp1252"), "900 €"),
    ],
)
def test_a_label_means_what_it_does_to_browsers(label, data, text):
    decoded = decode(data, content_type=f"text/plain; charset={label}")
    assert (decoded.utf8.decode(), decoded.charset.warning) == (text, None)


def test_text_that_fits_the_bare_standard_is_read_as_it_always_was():
    assert (
        decode("1〜2階".encode("shift_jis"), content_type="text/xml; charset=shift_jis").utf8.decode()
        == "1〜2階"
    )


@pytest.mark.parametrize("encoding", ["gb2312", "x-gbk"])
def test_the_option_takes_browsers_labels_too(encoding):
    assert decode("80㎡".encode("gbk"), encoding=encoding).utf8.decode() == "80㎡"


def test_a_superset_can_first_show_late_in_a_stream():
    transcoder = Transcoder(detect("两室".encode("gb2312"), content_type="text/csv; charset=gb2312"))
    assert transcoder.feed("80㎡".encode("gbk")).decode() == "80㎡"
