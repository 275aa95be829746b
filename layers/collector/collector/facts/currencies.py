"""The signs and names of currencies, and which currency one means in a country."""

from collections import defaultdict

from collector.facts.vocabulary import phrases, spelling_of
from collector.model.cldr import CLDR
from collector.model.countries import COUNTRIES, Country

CODES = frozenset({country.currency for country in COUNTRIES.values()} | {"BGN", "CLF", "HRK"})

# What advertisers write besides the signs of CLDR.
_INFORMAL = {
    "EUR": "euro, euros, euroa, eura, eurot, евро, євро, ευρώ, avro, eiro, T€, TEUR",
    "GBP EGP": "£, pounds",
    "USD": "$ US, U$S, U$D, U$, dólares",
    "USD AUD CAD HKD NZD SGD": "dollar, dollars",
    "BRL DOP NIO XCD": "$",
    "ARS CLP COP CUP DOP MXN PHP UYU": "pesos",
    "CAD": "C$, $ CA, CAN$, CDN$",
    "AUD": "AU$",
    "SGD": "S$",
    "MXN": "Mex$, MN$, MN",
    "ARS": "AR$",
    "CLP": "CL$",
    "COP": "COL$",
    "UYU": "$U",
    "JMD": "J$",
    "TTD": "TT$",
    "BRL": "reais",
    "PEN": "soles",
    "CLF": "UF",
    "CHF": "Fr, SFr, Franken, francs",
    "SEK NOK DKK ISK": "kroner",
    "SEK": "kronor, Skr, tkr, mkr, :-",
    "NOK": "Nkr",
    "DKK": "Dkr",
    "PLN": "zl, złotych",
    "CZK": "korun",
    "HUF": "forint, E Ft, eFt, MFt",
    "RON MDL": "lei",
    "BGN": "лв, лева",
    "RSD": "din, дин, dinara",
    "RUB BYN": "руб, рубл*, р",
    "UAH": "грн",
    "TRY": "TL",
    "KZT": "тг",
    "INR": "Rs, रु, रुपये, rupees",
    "JPY": "¥, 円, yen",
    "CNY TWD HKD": "元",
    "CNY": "RMB",
    "KRW": "원",
    "THB": "baht, บาท",
    "VND": "đ, VNĐ",
    "AED MAD": "DH, DHS, درهم",
    "SAR QAR OMR": "ريال",
    "EGP": "جنيه, E£",
    "KES": "Kshs",
}


def _signs() -> dict[str, list[str]]:
    signs = defaultdict(list, {code.lower(): [code] for code in CODES})
    for currencies, listed in (*_INFORMAL.items(), *CLDR["signs"].items()):
        for sign in phrases(listed):
            signs[sign] += [code for code in currencies.split() if code not in signs[sign]]
    return dict(signs)


# The currencies that a sign can mean. In a country that uses none of them it means the first.
SIGNS = _signs()
# But these then mean none in particular.
_UNSETTLED = phrases("kr, kroner, pesos, Bs, ريال")
_DOLLARS = phrases("$, dollar, dollars")

# Short signs in letters are also words or abbreviations, so outside their country only these count.
_EXACT = {sign.lower(): sign for sign in (*CODES, "Ft", "Fr", "Bs", "Gs", "UF", "TL", "Rp")}
_IN_ANY_CASE = phrases(
    "eur, usd, gbp, chf, pln, czk, huf, sek, nok, dkk, inr, aed, kr, zł, zl, kč, rs, р, тг, лв"
)
_ONLY_AT_HOME = phrases("all, top, sos, cup, mop, mad, din, ден, B/, :-").union(
    sign
    for sign in SIGNS
    if sign.isalpha() and len(sign) <= 2 and sign < "\N{ARABIC LETTER ALEF}"
    if sign not in _EXACT and sign not in _IN_ANY_CASE
)


def is_sign(word: str, written: str, country: Country | None) -> bool:
    """Whether a word, given by its spelling and as it was written, names a currency."""
    if word not in SIGNS:
        return False
    if country and country.currency in SIGNS[word]:
        return True
    return word not in _ONLY_AT_HOME and (word in _IN_ANY_CASE or _EXACT.get(word, written) == written)


def currency_of(sign: str, country: Country | None) -> str | None:
    """The code of the currency that a sign means. None where only a country could say."""
    if country and country.currency in SIGNS[sign]:
        return country.currency
    if sign in _DOLLARS:
        return "USD" if country else None
    return None if sign in _UNSETTLED else SIGNS[sign][0]


def currency_named(text: str, country: str | None) -> str | None:
    """The currency that a text names and nothing else, as "EUR", "eur" or "€"."""
    if text in CODES:
        return text
    sign = spelling_of(text)
    return currency_of(sign, COUNTRIES.get(country or "")) if sign in SIGNS else None
