"""Prices in text."""

import random

import pytest

from collector.facts.amounts import bare_price, find_price, monthly, period_named


def read(text, country=None):
    """A "|" stands for the edge between two elements."""
    price = find_price(text.replace("|", "\x1f"), country)
    return price and price[:3]


@pytest.mark.parametrize(
    ("text", "amount", "currency", "period"),
    [
        ("1.250 €", 1250, "EUR", None),
        ("€1,250", 1250, "EUR", None),
        ("1 250,50 zł", 1250.5, "PLN", None),
        ("€ 1.750,- /mnd", 1750, "EUR", "month"),
        ("CHF 2’450.–", 2450, "CHF", None),
        ("₹ 1,25,000", 125000, "INR", None),
        ("2 bed flat £1,200 pcm", 1200, "GBP", "month"),
        ("£277 pw (£1,200 pcm)", 277, "GBP", "week"),
        ("AED 85,000/year", 85000, "AED", "year"),
        ("75 m² 950 €", 950, "EUR", None),
        ("2.474.300 € 4.651 €/m²", 2474300, "EUR", None),
        ("1 month free, $2,100", 2100, None, None),
        ("8.5万円", 85000, "JPY", None),
        ("1億2,000万円", 120000000, "JPY", None),
        ("₹1.2 Lac", 120000, "INR", None),
        ("$1.2k", 1200, None, None),
        ("250 E Ft/hó", 250000, "HUF", "month"),
        ("$1,500 - $2,100", 1500, None, None),
        ("3 Zi. · 75 m² · 950 € kalt", 950, "EUR", None),
        ("950,- EUR mtl.", 950, "EUR", "month"),
        ("1\u202f200\xa0€ CC / mois", 1200, "EUR", "month"),
        ("Fr. 1'850.— pro Monat", 1850, "CHF", "month"),
        ("18 500 Kč/měsíc", 18500, "CZK", "month"),
        ("5,2 mil. Kč", 5200000, "CZK", None),
        ("R$ 2.500,00/mês", 2500, "BRL", "month"),
        ("R$ 850 mil", 850000, "BRL", None),
        ("R$ 1,2 mi", 1200000, "BRL", None),
        ("45 000 ₽/мес.", 45000, "RUB", "month"),
        ("12,5 млн руб.", 12500000, "RUB", None),
        ("15 000 грн на місяць", 15000, "UAH", "month"),
        ("22.500 TL", 22500, "TRY", None),
        ("2 500 lei/lună", 2500, "RON", "month"),
        ("650 € το μήνα", 650, "EUR", "month"),
        ("1.100 € al mese", 1100, "EUR", "month"),
        ("8 500 kr/mån", 8500, None, "month"),
        ("2,5 mkr", 2500000, "SEK", None),
        ("890 €/kk", 890, "EUR", "month"),
        ("45,9 M Ft", 45900000, "HUF", None),
        ("£1.2m", 1200000, "GBP", None),
        ("350 k€", 350000, "EUR", None),
        ("1,2 Mio. €", 1200000, "EUR", None),
        ("Rs. 25,000 per month", 25000, "INR", "month"),
        ("Rs 25,000/- per month", 25000, "INR", "month"),
        ("₹45 L", 4500000, "INR", None),
        ("₹1.125 Cr", 11250000, "INR", None),
        ("月額 ８５，０００円", 85000, "JPY", "month"),
        ("8万5000円", 85000, "JPY", None),
        ("8万5千円/月", 85000, "JPY", "month"),
        ("1,250万円", 12500000, "JPY", None),
        ("¥85,000", 85000, "JPY", None),
        ("US$ 1,200", 1200, "USD", None),
        ("U$S 650", 650, "USD", None),
        ("$1,200 CAD/month", 1200, "CAD", "month"),
        ("MXN $15,000 mensuales", 15000, "MXN", "month"),
        ("S/. 2,500", 2500, "PEN", None),
        ("UF 4.500", 4500, "CLF", None),
        ("1 250 $ par mois", 1250, None, "month"),
        ("$120 night", 120, None, "night"),
        ("$2,100 a month", 2100, None, "month"),
        ("$1,500+/mo", 1500, None, "month"),
        ("£150 per person per week", 150, "GBP", "week"),
        ("Monthly rent: $2,100", 2100, None, "month"),
        ("€ 1.750 p/m", 1750, "EUR", "month"),
        ("$450,000|Monthly payment $2,800", 450000, None, None),
        ("1200 pcm", 1200, None, "month"),
        ("Rent:- 15,000", 15000, None, None),
        ("Kaltmiete: 950", 950, None, None),
        ("900 - 1.200 €", 900, "EUR", None),
        ("$1,500 - $2,100/mo", 1500, None, "month"),
        ("$1,500–2,100 per month", 1500, None, "month"),
        ("₹1.2 - 1.5 Lac", 120000, "INR", None),
        ("₹80,000 - 1.2 Lac", 80000, "INR", None),
        ("₹85 L - 1.2 Cr", 8500000, "INR", None),
        ("8.5～9万円", 85000, "JPY", None),
        ("8.5万～9万円", 85000, "JPY", None),
        ("de 800 à 950 € par mois", 800, "EUR", "month"),
        ("€|1.250|,50|per maand", 1250.5, "EUR", "month"),
        ("8.5|万円", 85000, "JPY", None),
    ],
)
def test_an_amount_with_its_currency_and_period(text, amount, currency, period):
    assert read(text) == (amount, currency, period)


@pytest.mark.parametrize(
    "text",
    [
        "3|950 €",
        "T3 950 €",
        "75 m2 950 €",
        "Zimmer: 3 950 €",
        "$950 750 sq ft",
        "Hauptstr. 12 € 950",
        "10115 € 950",
        "Bj. 2020 € 950",
        "A rare flat for less than £1,000 in the very centre|£950",
        "A fine flat. " * 10 + "The garden cost £9,000 to lay out. The rent is £950.",
        "950 € 10115 Berlin",
        "ab 01.10.2026 950 €",
        "Flat 12 - 950 €",
        "Berlin 10115 - 950 €",
        "12,67 €/m² 950 €",
        "Preis pro m²: 12,67 €|950 €",
        "Kaution 1.900 € Miete 950 €",
        "Kaution:|1.900 €|950 €",
        "Deposit|£1,300|Rent|£950",
        "950 € Kaution 1.900 €",
        "950 €|Nebenkosten|150 €|Kaution|1.900 €",
        "150 € Nebenkosten 950 € Kaltmiete",
        "1.900 €|Kaution|950 €|Kaltmiete",
        "$500 deposit, $950",
        "$500 deposit $950/mo",
        "$500 off your first month! $950",
        "Was £1,000 now £950",
        "950 € statt 1.000 €",
        "950 € + 150 € NK",
        "950 € zzgl. NK",
        "950 € charges comprises",
        "Loyer charges comprises : 950 €",
        "Miete zzgl. NK: 950 €",
        "No deposit £950",
        "Bills included £950",
        "£950 pcm|Fees may apply",
        "£950 pcm|Tenant fees",
        "Parking|$950",
        "Stellplatz 50 €, Wohnung 950 €",
        "$50 application, $950/mo",
        "$950 K Street",
        "€ 950 e spese",
        "500 m € 950",
        "TOP 12, 950 €",
        "管理費 5000円 賃料 950円",
        "↓ $100|$950",
        "-50 €|950 €",
    ],
)
def test_the_price_among_other_numbers(text):
    assert read(text)[0] == 950


@pytest.mark.parametrize(
    "text",
    [
        *("Preis auf Anfrage", "POA", "Price on request, 2 beds", "", "€", "0 €", "950", "75 m²"),
        *("12,50 €/m²", "$25 sq ft", "₹5,500 per sq.ft.", "$45 psf", "12 € pro Monat pro m²", "10 - 12 €/m²"),
        *("Kaution: 1.900 €", "$500 deposit", "Deposit $500 - $900", "zzgl. 150 € NK", "+ 150 €"),
        *("Viewing at 5 pm", "2000 ft from the sea", "ALL 3 BEDROOMS", "1.2.3 €", "9" * 400 + " €"),
        "A fine flat. " * 10 + "Cover for your belongings: £12 a month",
        *("1.250 Mio. €", "850 mil €", "Price on request 2026"),
    ],
)
def test_what_is_no_price_or_is_unclear(text):
    assert read(text) is None


@pytest.mark.parametrize(
    ("text", "country", "amount", "currency"),
    [
        ("$1,200", "CA", 1200, "CAD"),
        ("$ 450.000", "CL", 450000, "CLP"),
        ("1 200 $ US", "CA", 1200, "USD"),
        ("USD 650", "AR", 650, "USD"),
        ("$650", "UA", 650, "USD"),
        ("8 500 kr", "NO", 8500, "NOK"),
        ("8 500:-", "SE", 8500, "SEK"),
        ("kr. 8.500", "DK", 8500, "DKK"),
        ("8 500 kr", "DE", 8500, None),
        ("€1,250", "DE", 1250, "EUR"),
        ("1.250 Mio. €", "DE", 1250000000, "EUR"),
        ("1.250 Mio. €", "IE", 1250000, "EUR"),
        ("850 mil €", "PT", 850000, "EUR"),
        ("Q4,500", "GT", 4500, "GTQ"),
        ("800 KM", "BA", 800, "BAM"),
        ("1200 pcm", "GB", 1200, "GBP"),
        ("١٢٬٥٠٠ ج.م", "EG", 12500, "EGP"),
        ("40,000 ر.س", None, 40000, "SAR"),
        ("KSh 61,000", "US", 61000, "KES"),
        ("11,000 元/月", "TW", 11000, "TWD"),
        ("5억 3,000만원", "KR", 530_000_000, "KRW"),
        ("Rp 7,5 Juta /bulan", "ID", 7_500_000, "IDR"),
        ("WBS bis 18.000 € · 450 € kalt", "DE", 450, "EUR"),
    ],
)
def test_a_country_settles_what_the_text_leaves_open(text, country, amount, currency):
    assert read(text, country)[:2] == (amount, currency)


@pytest.mark.parametrize(
    "price", ["950 €", "€ 1.750,-", "$1.2k", "1億2,000万円", "900 - 1.200 €", "US$ 1,200"]
)
def test_a_price_reads_the_same_among_other_numbers(price):
    text = f"75 m2, 3 rooms: {price} warm"
    assert find_price(text, "US") == find_price(price, "US") is not None


@pytest.mark.parametrize(
    ("text", "country", "currency", "amount"),
    [
        ("1.250", "DE", None, 1250),
        ("1,250", "US", None, 1250),
        ("1,250", None, "EUR", 1250),
        ("1.250", None, None, None),
        ("950.000", "US", None, None),
        ("950.000", None, "USD", None),
        ("1250.50", "DE", None, 1250.5),
        ("1.250,50", None, None, 1250.5),
        ("ab 950,-", None, None, 950),
        ("900 - 1200", None, None, 900),
        ("1.2 Lac", "IN", None, 120000),
        ("Ref 4711", "DE", None, None),
        ("2 beds", "GB", None, None),
        ("-1", "DE", None, None),
        ("2026-10-01", "DE", None, None),
    ],
)
def test_a_bare_number(text, country, currency, amount):
    assert bare_price(text, country, currency) == amount


@pytest.mark.parametrize(
    ("text", "period"),
    [("Monthly", "month"), ("per week", "week"), ("ANN", "year"), ("night", "night"), ("Bi-Weekly", None),
     ("1 month free", None), ("weekly or monthly", None)],
)  # fmt: skip
def test_a_period_by_itself(text, period):
    assert period_named(text) == period


def test_a_year_has_52_weeks_and_365_nights():
    assert [monthly(277, "week"), monthly(80, "night"), monthly(85000, "year")] == [1200.33, 2433.33, 7083.33]


# Each as the marks for thousands and decimals, a country, a currency, and the ways to place its sign.
STYLES = [
    (".", ",", "DE", "EUR", ["{} €", "{}€", "€ {}", "EUR {}", "{} Euro"]),
    (" ", ",", "PL", "PLN", ["{} zł", "{} PLN"]),
    ("\u202f", ",", "FR", "EUR", ["{}\xa0€"]),
    ("\xa0", ",", "SE", "SEK", ["{} kr", "SEK {}"]),
    ("’", ".", "CH", "CHF", ["CHF {}", "Fr. {}"]),
    (",", ".", "US", "USD", ["${}", "$ {}", "{} USD"]),
    (",", ".", "GB", "GBP", ["£{}"]),
    (".", ",", "BR", "BRL", ["R$ {}"]),
    (",", ".", "IN", "INR", ["₹{}", "Rs. {}"]),
    (",", ".", "JP", "JPY", ["{}円", "¥{}"]),
    ("", ".", "IE", "EUR", ["€{}"]),
]
PERIODS = {
    "": None,
    "/month": "month",
    " pro Monat": "month",
    " pw": "week",
    " par nuit": "night",
    " p.a.": "year",
}
NEIGHBOURS = [
    *("3 Zi.", "75 m²", "75 m2", "2 beds", "1,100 sq ft", "T3", "2LDK", "Hauptstr. 12", "10115 Berlin"),
    *(
        "01.10.2026",
        "Floor 4",
        "12,50 €/m²",
        "Deposit: $1,900",
        "1 month free",
        "3 hours ago",
        "+49 30 123 456",
    ),
]


def written(whole, cents, thousands, decimal, country):
    digits, groups, size = str(whole), [], 3
    while digits:
        digits, groups = digits[:-size], [digits[-size:], *groups]
        size = 2 if country == "IN" else 3
    return thousands.join(groups) + (f"{decimal}{cents:02}" if cents else "")


@pytest.mark.parametrize("seed", range(10))
def test_any_amount_is_read_back_in_any_format_among_any_neighbours(seed):
    pick = random.Random(seed)
    for _ in range(500):
        thousands, decimal, country, currency, patterns = pick.choice(STYLES)
        whole, cents = int(10 ** pick.uniform(2, 8)), pick.choice([0, 0, pick.randrange(100)])
        suffix, period = pick.choice(list(PERIODS.items()))
        parts = pick.sample(NEIGHBOURS, pick.randrange(5))
        price = pick.choice(patterns).format(written(whole, cents, thousands, decimal, country)) + suffix
        parts.insert(pick.randint(0, len(parts)), price)
        text = pick.choice([" · ", ", ", "|"]).join(parts)
        assert read(text, country) == (float(f"{whole}.{cents:02}"), currency, period), text
        assert read(text)[0] == float(f"{whole}.{cents:02}"), text
