"""What facts and the parts of a page are called, in keys, class names, labels and headings.

These are words of languages and of the trade. None belongs to one site.
"""

from collector.model.words import Terms

FACT_NAMES = {
    "title": Terms(
        "title, titles, headline, heading, name, subject, *titel, *überschrift, titre, título, titolo, tytuł",
        "rubrik, overskrift, otsikko, název, cím, başlık, заголовок, название, タイトル, 物件名",
    ),
    "description": Terms(
        "description, desc, summary, remarks, excerpt, snippet, *beschreibung, descriptif, descripción",
        "descrição, descrizione, omschrijving, beschrijving, opis, beskrivning, beskrivelse, kuvaus, popis",
        "leírás, açıklama, описание, 説明",
    ),
    "address": Terms(
        "address, addr, street, location, adres, adress, adresse, anschrift, straße, dirección, ubicación",
        "morada, endereço, indirizzo, straat, ulica, lokalizacja, osoite, adresa, адрес, 住所, 所在地, 地址",
        "주소, localisation, localização, localización, locatie, lage, standort, lokalita, konum, sijainti",
        "place, geo, marker, map pin, pin, loc, hood",
    ),
    "district": Terms(
        "district, neighborhood, neighbourhood, borough, quarter, stadtteil, ortsteil, bezirk, quartier",
        "barrio, colonia, bairro, quartiere, wijk, buurt, dzielnica, stadsdel, kaupunginosa, kerület",
        "mahalle, район",
    ),
    "postcode": Terms(
        "postcode, post code, postal, postalcode, zip, zipcode, plz, postleitzahl, cep, kod pocztowy",
        "postnummer, postinumero, psč, irányítószám, 郵便番号",
    ),
    "city": Terms(
        "city, town, locality, municipality, suburb, ort, stadt, ville, commune, ciudad, municipio",
        "localidad, cidade, città, comune, plaats, woonplaats, stad, miasto, kaupunki, město, város",
        "şehir, город, 市区町村",
    ),
    "agent": Terms(
        "agent, agency, broker, brokerage, realtor, advertiser, dealer, landlord, office name, makler",
        "anbieter, agence, agencia, agenzia, inmobiliaria, imobiliária, makelaar, agencja, mäklare",
        "seller, publisher, агентство, branch name, branch * name, marketed, listed by",
    ),
    "image": Terms(
        "image, images, img, photo, photos, picture, pictures, thumbnail, thumb, bild, bilder, foto, fotos",
        "imagen*, imagem, imagens, enclosure, cover, immagine, afbeelding, zdjęcie, фото, 画像",
    ),
    "price": Terms(
        "*price, prices, pricing, rent, pcm, *preis, *miete, mietzins, prix, loyer, precio, alquiler, renta",
        "preço, aluguel, renda, prezzo, affitto, canone, *prijs, huur, cena, *pris, hyra, *leje, *leie",
        "hinta, vuokra, nájem, nájemné, ár, preț, chirie, fiyat, kira, τιμή, цена, стоимость, ціна",
        "価格, 賃料, 家賃",
    ),
    "total_price": Terms(
        "warmmiete, gesamtmiete, bruttomiete, warm rent, rent warm, total rent, rent total, gross rent",
        "rent gross",
    ),
    "charges": Terms(
        "charges, service charge, *nebenkosten, betriebskosten, heizkosten, gastos, expensas, condomínio",
        "condo fee, iptu, spese, servicekosten, poplatky, aidat, administration, 管理費, 共益費",
    ),
    "currency": Terms("currency, währung, waehrung, devise, moneda, moeda, valuta, waluta, валюта, 通貨"),
    "period": Terms("period, frequency, interval, periodo, période, zeitraum"),
    "area": Terms(
        "area, size, surface, living space, ruler, sqft, sq ft, square f*, square met*, sqm, m2, qm, *fläche",
        "*flaeche, größe, groesse, superficie, metros, metratura, mq, *oppervlakte, powierzchnia, metraż",
        "boarea, boyta, yta, *areal, pinta ala, plocha, *terület, suprafață, площадь, площа, 面積",
    ),
    "rooms": Terms(
        "room, rooms, zimmer, zimmeranzahl, zimmerzahl, räume, pièces, locali, vani, kamers, pokoje, pokoi",
        "rum, rom, værelser, huoneet, ambientes, szoba*, camere, комнат*, 部屋数, 間取り",
    ),
    "bedrooms": Terms(
        "bed, beds, bedroom, bedrooms, schlafzimmer, chambres, dormitorios, habitaciones, recámaras",
        "quartos, quarto, dorm*, cama, camere da letto, slaapkamers, sypialnie, sovrum, soverom, спальни",
        "寝室",
    ),
    "latitude": Terms("lat, latitude, breitengrad, latitud, latitudine, широта, 緯度"),
    "longitude": Terms("lon, lng, long, longitude, längengrad, laengengrad, longitud, longitudine, 経度"),
    "listed_at": Terms(
        "listed, posted, published, pub date, publication, created, creation, added, list date, listing date",
        "eingestellt, veröffentlicht, online seit, publié*, publicado, pubblicato, dodano, geplaatst",
    ),
}
ANY_FACT = Terms(*(term for names in FACT_NAMES.values() for term in names.terms))

# Words in a name that show its value to be something else than the fact that it looks like.
_OTHER_AMOUNTS = (
    "old, was, previous, prev, original, former, before, strike*, line through, crossed, vorher, statt",
    "ancien, antes, anterior, precedente, discount, drop, saving*, diff*, change, secondary, deposit, bond",
    "commission, cleaning, gratuity, *kaution, *provision, courtage, dépôt, honoraires, fianza, cauzione",
    "borg, kaucja, залог, комиссия, 敷金, 礼金, mortgage, loan, emi, instalment, installment, financ*",
    "finanzier*, hipoteca, credit, mutuo, rata, ипотек*, estimate*, average, avg, median, per sq*, per m*2",
    "per meter, per metre, per area, per unit area, unit price, sqm, sqft, sq ft, square, m2, qm",
    "quadratmeter*, stellplatz*, code",
)
_OTHER_ROOMS = (
    "bath*, bad*, toilet*, reception*, living room*, parking, car, cars, size, area, number of floor*"
)
_NOT_PLACES = "email, e mail, mail, ip, web, code, country, station*, metro, subway, transport*, lat, lng"
LOOKALIKES = {
    "price": Terms(
        *_OTHER_AMOUNTS,
        *FACT_NAMES["charges"].terms,
        "fee, fees, tax, taxes, hoa, maintenance, utilities, hausgeld, czynsz, avgift, *utgifter",
        "fellesgjeld",
    ),
    "total_price": Terms(*_OTHER_AMOUNTS),
    "charges": Terms(*_OTHER_AMOUNTS, "included, incl, inkl, comprises"),
    "area": Terms(
        "plot, lot, land, erf, garden, terrace, balcony, kitchen, garage, grundstück*, grundstueck*, nutzfl*",
        "terrain, terreno, parcela, perceel*, działk*, tomt*, участ*, кухн*, 土地",
    ),
    "rooms": Terms(_OTHER_ROOMS, *FACT_NAMES["bedrooms"].terms),
    "bedrooms": Terms(_OTHER_ROOMS),
    "title": Terms("agent*, agency, broker*, category, badge, label, tag, lozenge, street name"),
    "address": Terms(_NOT_PLACES, "state, number"),
    "district": Terms(_NOT_PLACES, "school"),
    "city": Terms(_NOT_PLACES),
    "agent": Terms("email, mail, phone, tel*, fax, url, fee, address, ref*"),
    "image": Terms("count, caption, alt, floorplan, floor plan, map"),
    "listed_at": Terms("updated, modified, available"),
}
# Nor is a number without a unit any of them under one of these.
NOT_MEASURES = Terms("code, page, file, font, pic, pics, photo*, image*, img, gallery, id")
# These hold facts of someone or something else.
OTHER_OWNERS = Terms(
    "agent*, agency, broker*, realtor, makler, office, branch, contact, kontakt*, owner, host, user, seller",
    "brand*, customer, advertiser, author, publisher, school*, station*, category, company, amenit*",
    "concession*, code",
)
FIRMS = Terms(
    "ltd, llc, inc, gmbh, s r o, srl, realty, real estate, estates, properties, lettings, immobili*",
    "inmobiliaria*, imóveis, imobili*, makela*, nieruchomości, reality, emlak, gayrimenkul, *mäkl*, *megl*",
    "*mægler*, ingatlan*",
)
UPPER_END = Terms("max, maximum, to, high, highest, bis")
SUBTITLES = Terms("sub, subtitle, subline, subheading")
CONTROLS = Terms("button, btn, cta, tooltip, contact, call, email, save, sr only, visually hidden")
UNIT_NAMES = {
    "sqm": Terms("sqm, sq m, square met*, squaremet*, m2, qm, mq, kvm, mtk"),
    "sqft": Terms("sqft, sq ft, square f*, squaref*, ft2, ftk"),
}
LIVING_AREAS = Terms("living, floor, interior, wohn*, habitable, útil, woon*, wonen, boarea, boyta, 専有")
PERIOD_NAMES = {
    "night": Terms("night, nightly, nacht, nuit, noche"),
    "week": Terms("week, weekly, pw, woche, semaine, semana"),
    "month": Terms(
        "month, monthly, pcm, monat*, kaltmiete, warmmiete, mois, mensuel, mensual, mensal, maand"
    ),
    "year": Terms("annual, yearly, per year, jahres*, annuel, anual"),
}
RENTS = Terms(
    "rent, rents, rental*, to let, lettings, *miete, mieten, mietwohnung*, wg, louer, loyer, locations",
    "alquil*, location appartement*, location maison*, renta, arriendo*, alug*, arrend*, affitt*, *huur",
    "huren, huurwoning*, wynaj*, pronáj*, prenáj*, nájem*, kiadó, albérlet, închiri*, chirie, hyra, hyres*",
    "*leie, *leje, lejebolig*, vuokra*, kiralık, kira, ενοικ*, аренд*, снять, оренд*, наем*, najam, 賃貸",
    "賃料, 家賃, 租, 월세, للإيجار, sewa, disewa*, thuê, เช่า*",
)
SALES = Terms(
    "sale, sales, sold, buy, *kauf, kaufen, kaufpreis, eigentum*, vente, vendre, achat, acheter, venta",
    "compra*, venda, vendita, *koop, sprzeda*, prodej*, predaj, eladó, vânzare, salu, salg*, myyt*, satılık",
    "πώλη*, прода*, купить, 売, 售, 매매, للبيع, dijual, ขาย*",
)
HOLIDAYS = Terms(
    "holiday*, vacation*, ferien*, vacances, vacacional*, temporada, vakantie*, nightly, посуточно"
)

LISTINGS = Terms(
    "listing*, result*, card, tile, item, items, propert*, offer*, ad, ads, advert*, estate*, home, homes",
    "unit, units, flat, flats, apartment*, rental*, object*, objekt*, immobil*, annonce*, anuncio*",
    "hit, hits, classified*, teaser, entry, posting*",
)
# What stands around the content on every page of a site.
BOILERPLATE = Terms(
    "nav, navbar, navigation, *menu, menus, footer, breadcrumb*, dropdown, facet*, cookie*, consent",
    "marker, markers, pin, pins",
)
DECORATIONS = Terms("*logo*, icon*, avatar*, badge, placeholder, sprite, button, btn, svg, pixel, spacer")
ADVERTS = Terms("ad, ads, advert*, adv, banner, sponsor*, promo*, partner*, werbung, publicidad, publicité")

SORTING = Terms("sort*, order*, trier, tri, orden*, ordina*, ordre, ordem, sıral*")
CONSENT = Terms("before you continue, we value your privacy, accept all, alle akzeptieren, tout accepter")
NEXT_PAGE = Terms(
    "next, nächste*, naechste*, weiter, vor, suivant*, siguiente, seguinte, próxim*, successiv*, avanti",
    "volgende, następn*, dalej, nästa, neste, næste, seuraava, další, következő, următoarea, sonraki",
    "следующая, дальше, далее, вперед, 次へ, 次の",
)
