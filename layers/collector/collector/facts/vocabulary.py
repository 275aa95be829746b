"""The words that stand around a listing's numbers, in the main languages of the world.

Case, accents and dots do not matter. A word that ends in "*" stands for any ending.
"""

import re
from typing import Literal, TypeVar

from collector.model.words import fold

T = TypeVar("T")

_IDEOGRAPHS = r"\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3"
# Each East Asian character is a piece, as no space parts the words. Indian and Thai vowel signs are letters.
PIECE = rf"[{_IDEOGRAPHS}]|(?:[^\W\d_{_IDEOGRAPHS}]|[\u0900-\u0e3a\u0e47-\u0e4e\xad])++|[^\s.]"
_PIECE = re.compile(PIECE)


def spelling_of(phrase: str) -> str:
    """Its folded pieces with a space between them: "Sq.Ft." is "sq ft", and "US$" is "us $"."""
    return " ".join(_PIECE.findall(fold(phrase)))


def phrases(listed: str) -> frozenset[str]:
    """The spellings of phrases with commas between them. One that ends in "*" stands for any ending."""
    folded = (phrase.strip() for phrase in fold(listed).split(","))
    return frozenset(
        phrase if phrase.isascii() and phrase.isalpha() else " ".join(_PIECE.findall(phrase))
        for phrase in folded
    )


def meanings(table: dict[T, str]) -> dict[str, T]:
    """From each spelling to the meaning that it is listed under."""
    return {phrase: meaning for meaning, listed in table.items() for phrase in phrases(listed)}


Period = Literal["night", "week", "month", "year"]
# What a number is a number of. "other" keeps a count of bathrooms or a floor from being taken for rooms.
Measure = Literal["money", "area", "rooms", "bedrooms", "other"]
# What a label says that an amount or an area is for.
Topic = Literal["price", "extra", "home", "land", "annex"]

SCALES: dict[str, int] = meanings(
    {
        10**3: "k, thousand, Tsd, tausend, mila, mille, mil, tys, tis, тыс, тис, хил, ezer, bin, χιλ, 千,"
        "हज़ार, हजार, ribu, rb, ألف",
        10**4: "万, 萬, 만",
        10**5: "L, lac, lacs, lakh, lakhs, लाख",
        10**6: "m, mm, mn, mi, mln, Mio, mill, milj, million*, millón, millones, milion*, milhão,"
        "milhões, miljo*, millió, milyon, млн, εκ, εκατ, juta, jt, triệu, tr, ล้าน, مليون",
        10**7: "cr, crore, crores, करोड़",
        10**8: "億, 亿, 억",
        10**9: "bn, billion, Mrd, mld, млрд, miliar, tỷ",
    }
)
# Signs with a scale built in.
SCALED_SIGNS: dict[str, int] = meanings({10**3: "tkr, T€, TEUR, E Ft, eFt", 10**6: "mkr, MFt"})

# Each says "per period" by itself.
PERIOD_ADVERBS: dict[str, Period] = meanings(
    {
        "night": "nightly, daily, pn, p/n, pppn, pd, täglich, diario, diaria, giornalier*, посуточно,"
        "подобово, günlük, 日額, 1泊",
        "week": "weekly, pw, p/w, pppw, ppw, wöchentlich, Wochenmiete, hebdomadaire, semanal*,"
        "settimanal*, wekelijks, tygodniowo, týdně, 週額",
        "month": "monthly, pcm, pm, p.m, p.c.m, p/m, p/mnd, pppm, ppm, pppcm, mtl, monatl*, Monatsmiete,"
        "mensuel*, mensual*, mensal, mensais, mensil*, maandelijks, maandhuur, månadshyra, månedlig,"
        "månedsleie, miesięcznie, měsíčně, měsíční, mesačne, mesečno, mjesečno, havi, havonta, lunar,"
        "lunară, kuukausivuokra, kuus, ежемесячно, помесячно, щомісяця, месечно, μηνιαίως, aylık, 月額,"
        "月々, मासिक, شهري*, לחודש, 월세",
        "year": "yearly, annual, annually, pa, p.a, p/a, jährlich, Jahresmiete, annuel*, anual*, anuais,"
        "annuo, annui, jaarlijks, årshyra, årlig, rocznie, ročně, yıllık, 年額, سنوي*",
    }
)
# Each needs "per" before it.
PERIOD_NOUNS: dict[str, Period] = meanings(
    {
        "night": "night, nt, day, Nacht, Tag, nuit, nuitée, jour, noche, día, noite, notte, giorno, dag,"
        "natt, nat, dygn, døgn, yö, vrk, noc, doba, dobę, dzień, den, éj, nap, noapte, zi, сутки, сут,"
        "ночь, день, доба, добу, gece, gün, 泊, 日",
        "week": "week, wk, w, Woche, semaine, sem, semana, settimana, vecka, uke, uge, viikko, vko,"
        "tydzień, týden, hét, săptămână, неделю, нед, тиждень, hafta, 週",
        "month": "month, calendar month, mo, mth, mon, m, Monat, Mt, Mte, mois, mes, mese, maand, mnd,"
        "månad, månaden, mån, måned, måneden, md, mdr, mánuði, kk, kuukausi, kuu, miesiąc, mies, mc, m-c,"
        "msc, měsíc, měs, mesiac, mesec, mjesec, mj, hó, hónap, lună, mėn, mėnesį, mēnesī, месяц, мес,"
        "місяць, міс, месец, μήνα, μήνας, ay, 月, माह, महीना, महीने,"
        "월, bulan, bln, tháng, เดือน, شهر, חודש",
        "year": "year, yr, annum, Jahr, an, année, año, anno, jaar, år, vuosi, rok, év, год, рік, yıl,"
        "年, साल, tahun, thn, سنة",
    }
)
# Nouns that mean "per period" straight after an amount, as in "$120 night".
BARE_PERIODS = phrases("night, week, month, mo, year, yr, Monat, mois, mes, mese, mnd, mån, kk, мес")
PER = phrases(
    "/, per, p, pr, pro, je, im, par, por, al, ao, a, au, le, la, el, each, i, om, na, za, pe, в, за, на,"
    "ανά, το, τον, प्रति"
)

# Square metres in each unit.
AREA_UNITS: dict[str, float] = meanings(
    {
        1.0: "m², qm, mq, sqm, sq m, sq mt, sq mtr, sq mtrs, sq metres, sq meters, square met*,"
        "Quadratmeter*, mètres carrés, metros cuadrados, metros quadrados, metri quadr*, vierkante meter,"
        "mt², mts², kvm, kvadratmeter, neliötä, fm, mkw, m kw, mp, nm, négyzetméter, kv m, м², кв м,"
        "м кв, квм, τ.μ, τμ, metrekare, 平米, 平方米, 平方メートル, वर्ग मीटर, ตร.ม, م², متر مربع,"
        'מ״ר, מ"ר',
        0.09290304: "ft², sqft, sq ft, sq-ft, sft, sf, sq feet, square feet, square foot, square ft, pi²,"
        "pi ca, pieds carrés, pies², pies cuadrados, वर्ग फुट, वर्ग फीट, 呎, 平方呎, قدم مربع",
        0.83612736: "yd², sqyd, sqyrd, sq yd, sq yds, sq yrd, sq yard*, square yard*, gaj, गज",
        400 / 121: "坪, tsubo, 평",
    }
)
# Each says "per unit of area" by itself.
RATES = phrases("psf, psm, psqft, ppsf")

COUNTED: dict[str, Measure] = meanings(
    {
        "rooms": "room, rooms, roomed, rms, Zimmer, Zimmern, Zi, Zim, Zimmerwohnung*, Zimmerwhg,"
        "Zimmeranzahl, ZKB, ZKBB, Raum, Räume, Räumen, Raumwohnung, pièce, pièces, pce, pces, pcs,"
        "locale, locali, vano, vani, stanze, ambiente, ambientes, amb, ambs, assoalhadas, divisões, cômodos,"
        "kamer, kamers, kamerappartement, kamerwoning, rum, rummare, rok, r.o.k, rom, roms, værelse*,"
        "vaerelse*, vær, herbergi, herb, huone*, tuba, toaline, istab*, kambar*, kamb, pokój, pokoje,"
        "pokoi, pokojow*, pokojov*, pokojů, pok, izb*, szoba, szobás, szobák, cameră, camere, cam, soba,"
        "sobe, sobn*, soban, комнат*, комн, ком, кімнат*, кімн, стаен, стаи, δωμάτι*, oda, odalı, dhoma,"
        "部屋, कमरे, חדרים, Zi-Whg",
        "bedrooms": "bed, beds, bedroom, bedrooms, bedroomed, bed room, bed rooms, bd, bds, bdr, bdrm,"
        "bdrms, br, brs, BHK, Schlafzimmer, Schlafzimmern, SZ, chambre, chambres, ch, chb, chbres, cac,"
        "dormitorio*, dorm, dorms, habitación, habitaciones, habitacions, hab, habs, recámara*, rec,"
        "alcoba*, cuartos, quarto, quartos, qto, qtos, camera da letto, camere da letto, stanze da letto,"
        "slaapkamer*, slpk, sovrum, soverom, soveværelse*, svefnherbergi, makuuhuone*, mh, magamistuba,"
        "sypialn*, ložnic*, spáln*, hálószob*, dormitor, dormitoare, spavać*, спальн*, спален,"
        "υπνοδωμάτι*, υ/δ, yatak odası, yatak odalı, 寝室, ベッドルーム, बेडरूम, बीएचके, 房, 침실,"
        "kamar tidur, KT, phòng ngủ, PN, ห้องนอน, غرف نوم, غرف, υπν",
        "other": "bath, baths, bathroom, bathrooms, ba, Bad, Bäder, Badezimmer, salle de bain*,"
        "salles de bain*, sdb, baño, baños, cuartos de baño, banheiro*, casas de banho, bagno, bagni,"
        "badkamer*, badrum, łazien*, WC, toilet*, suíte*, reception*, living room*, guests, sleeps,"
        "Personen, floor, floors, Etage, Stock, Geschoss, OG, piano, planta, andar, våning, vån, piętro,"
        "этаж, эт, 階, vaga, vagas, cars, photos, Fotos, Bilder, acre, acres, ha, 畳, 帖, %, 厅, 廳, 卫, 衛,"
        "estac, cochera*, kamar mandi, حمام*",
    }
)
# Followed by a number, these name one room of several, as in "Bedroom 2".
NUMBERED = phrases("room, bedroom, chambre, pièce, habitación, kamer, quarto, pokój, locale, Raum")
# What may stand between a count and its noun.
ADJECTIVES = phrases(
    "double, single, large, spacious, big, full, great, große, helle, grandes, belles, amplios, amplias,"
    "ampie, ruime, х, ех, ух"
)

# Labels of a rent with its charges, and of those charges.
TOTALS = phrases(
    "Warmmiete, Gesamtmiete, Bruttomiete, Bruttowarmmiete, Pauschalmiete, Inklusivmiete, warm, CC,"
    "charges comprises, all-in, total rent, valor total"
)
CHARGES = phrases(
    "charge, charges, Nebenkosten*, NK, Heizkosten, Betriebskosten, BK, gastos, gastos comunes, expensas,"
    "administración, mantenimiento, condomínio, cond, IPTU, spese, spese condominiali, servicekosten, aconto,"
    "opłaty, poplatky, služby, rezsi, közös költség, κοινόχρηστα, aidat, 管理費, 管理費等, 共益費, 관리비"
)
LABELS: dict[str, Topic] = meanings(
    {
        "price": "price, rent, rental, Preis, Miete, Kaltmiete, Nettomiete, Grundmiete,"
        "Nettokaltmiete, Monatsmiete, Mietpreis, Mietzins, Kaufpreis, kalt, prix,"
        "loyer, precio, preu, alquiler, arriendo, renta, lloguer, preço, aluguel, renda, prezzo, affitto,"
        "canone, prijs, huur, huurprijs, vraagprijs, pris, hyra, månadshyra, leie, månedsleie, leje,"
        "husleje, hinta, vuokra, cena, nájem, nájemné, bérleti díj, preț, chirie, цена, ціна, аренда,"
        "оренда, наем, τιμή, ενοίκιο, fiyat, kira, 賃料, 家賃, 価格, किराया",
        "extra": "deposit*, bond, fee, fees, bills, utilities, maintenance, HOA, tax, taxes, ground rent,"
        "pet rent, mortgage, EMI, insurance, Versicherung, assurance, seguro, revenus, brokerage, commission,"
        "discount, credit, bonus, gift card, Kaution, Mietkaution, Hausgeld, Provision, Ablöse, Abstand,"
        "Rabatt, Quadratmeterpreis, caution, dépôt, dépôt de garantie, honoraires, frais, fianza, garantía,"
        "comunidad, hipoteca, cuota, caução, cauzione, mutuo, rata, borg, waarborg*, avgift, felleskost*,"
        "fellesutg*, vakuus, vastike, kaucja, media, prowizja, kauce, energie, provize, kaució, garanție,"
        "залог, депозит, комиссия, застава, ипотека, depozito, 보증금",
        "home": "area, size, living area, living space, floor area, interior, carpet area, built-up area,"
        "Wohnfläche, Wohnfl, Wfl, Fläche, Größe, surface, habitable, superficie, construidos, útil,"
        "útiles, oppervlakte, woonoppervlak*, wonen, boarea, boyta, areal, boligareal, bruksareal,"
        "pinta-ala, powierzchnia, plocha, alapterület, suprafață, площадь, общая, площа, εμβαδόν, 面積,"
        "専有面積, 建物面積",
        "land": "erf, plot, plot area, plot size, lot, lot size, lot area, land, land area, land size,"
        "garden, yard, Grundstück*, Garten, terrain, jardin, terreno, parcela, lote, jardim,"
        "giardino, perceel*, tuin, tomt, tomtarea, grund, grundareal, tontti, działk*, ogród*,"
        "pozem*, zahrad*, telek, teren, участ*, οικόπεδο, 土地, 土地面積, 敷地面積",
        "annex": "balcony, terrace, patio, garage, parking, storage, cellar, basement, kitchen, Balkon*,"
        "Terrasse, Dachterrasse, Loggia, Keller, Stellplatz, Tiefgarage, box, balcons, salon, sous-sol,"
        "Küche, Nutzfläche, balcon, cave, séjour, cuisine, terraza, garaje, trastero, varanda, terraço,"
        "balcone, terrazz*, cantina, terras, balkong, biarea, altan, parveke, taras, piwnica, sklep,"
        "erkély, балкон, лоджия, кухня, жилая, バルコニー, 駐車場",
    }
)
LABELS |= dict.fromkeys(TOTALS, "price")
LABELS |= dict.fromkeys(CHARGES, "extra")
# Labels of an amount that is not the price, which stand only before it or only after it.
EXTRA_BEFORE = phrases(
    "was, save, old price, original price, previous price, previously, instead of, reduced by,"
    "reduced from, down from, price drop, price cut, est payment, income, statt, vorher, alter Preis,"
    "au lieu de, antes, ha bajado, anziché, ↓, ▼, 敷金, 礼金, 保証金, 更新料,"
    "手数料, 積立金, 単価, 敷, 礼"
)
EXTRA_AFTER = phrases("off, cashback, rebate, savings, less, günstiger, de descuento, de remise, de desconto")
# What may stand between a label and its number.
LINKING = phrases(
    "of, is, from, by, in, at, only, about, approx, approximately, est, ca, circa, von, ab, nur, etwa,"
    "de, dès, à partir de, env, environ, desde, aprox, da, di, van, vanaf, från, fra, od, от, від, до,"
    "up to, total, totale, are, sont, beträgt, betragen, TTC, HT, just, ~, ≈, =, 約"
)
# Before a label, these say that the amount is not for it: "no deposit", "inkl. NK".
BESIDE = phrases(
    "no, zero, low, nil, without, with, incl, including, includes, inc, excl, excluding, ohne, keine,"
    "mit, inkl, inklusive, exkl, sans, hors, avec, sin, con, sem, com, senza, zonder, met, utan, med,"
    "bez, без"
)
# These put a second amount on top of the price.
ADDING = phrases("+, plus, zzgl, zuzüglich, más, mais, più, oltre, dont, davon")
# After a label, these say that the amount is not for it: "bills included".
SETTLED = phrases(
    "incl, inc, inclu*, inkl, inklusive, exclu*, escluse, extra, apply, may, not, free, compris*,"
    "comprese, non, en sus, no, aparte, separat, ingår, wliczon*, включен*, なし, 無, 込"
)
RANGE_WORDS = phrases(
    "-, ‐, –, —, −, ~, 〜, to, bis, à, hasta, até, tot, till, til, do, до, and, und, et, y, e"
)

NUMBER_WORDS: dict[str, int] = meanings(
    {
        1: "one, ein, une, un, una, um, uma, een, ett",
        2: "two, zwei, deux, dos, dois, duas, due, twee, två, dwa",
        3: "three, drei, trois, tres, tre, drie, trzy",
        4: "four, vier, quatre, cuatro, quatro, quattro, fyra, cztery",
        5: "five, fünf, cinq, cinco, cinque, vijf, fem",
        6: "six, sechs, seis",
    }
)
# Names of a flat by its number of rooms.
FLATS: dict[str, int] = meanings(
    {
        1: "Einzimmer*, Einraum*, eenkamer*, jednopokojow*, jednosob*, однокомнатн*, однокімнатн*,едностаен",
        2: "Zweizimmer*, Zweiraum*, bilocale, tweekamer*, tvåa, kaksio, dwupokojow*, dvoupokojov*,"
        "dvojizbov*, dvosob*, двухкомнатн*, двокімнатн*, двустаен, δυάρι",
        3: "Dreizimmer*, Dreiraum*, trilocale, driekamer*, kolmio, trzypokojow*, třípokojov*, trojizbov*,"
        "trosob*, трехкомнатн*, трикімнатн*, тристаен, τριάρι",
        4: "Vierzimmer*, Vierraum*, quadrilocale, vierkamer*, czteropokojow*, četverosob*,четырехкомнатн*",
        5: "Fünfzimmer*, pentalocale, vijfkamer*",
    }
)
STUDIOS = phrases(
    "studio, studios, studette, bedsit, estudio, monoambiente, apartaestudio, kitnet, quitinete,"
    "monolocale, kawalerka, garsonier*, garsonka, garsónka, garzon, garçonnière, yksiö, студия, студія,"
    "γκαρσονιέρα, stüdyo, ワンルーム"
)
