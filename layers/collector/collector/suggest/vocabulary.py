"""What facts and the parts of a page are called, in keys, class names, labels and headings.

These are words of languages and of the trade. None belongs to one site.
"""

from collector.suggest.words import Terms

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
        "morada, endereço, indirizzo, straat, ulica, lokalizacja, osoite, adresa, адрес, 住所, 所在地",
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
        "агентство, branch name, branch * name, marketed, listed by",
    ),
    "image": Terms(
        "image, images, img, photo, photos, picture, pictures, thumbnail, thumb, bild, bilder, foto, fotos",
        "imagen, imagem, immagine, afbeelding, zdjęcie, фото, 画像",
    ),
    "price": Terms(
        "*price, prices, pricing, rent, pcm, *preis, *miete, mietzins, prix, loyer, precio, alquiler, renta",
        "preço, aluguel, renda, prezzo, affitto, canone, *prijs, huur, cena, *pris, hyra, *leje, *leie",
        "hinta, vuokra, nájem, nájemné, ár, preț, chirie, fiyat, kira, τιμή, цена, стоимость, ціна",
        "価格, 賃料, 家賃",
    ),
    "currency": Terms("currency, währung, waehrung, devise, moneda, moeda, valuta, waluta, валюта, 通貨"),
    "period": Terms("period, frequency, interval, periodo, période, zeitraum"),
    "area": Terms(
        "area, size, surface, living space, sqft, sq ft, square f*, square met*, sqm, m2, qm, *fläche",
        "*flaeche, größe, groesse, superficie, metros, metratura, mq, *oppervlakte, powierzchnia, metraż",
        "boarea, boyta, yta, *areal, pinta ala, plocha, *terület, suprafață, площадь, площа, 面積",
    ),
    "rooms": Terms(
        "room, rooms, zimmer, zimmeranzahl, zimmerzahl, räume, pièces, locali, vani, kamers, pokoje, pokoi",
        "rum, rom, værelser, huoneet, ambientes, szoba*, camere, комнат*, 部屋数, 間取り",
    ),
    "bedrooms": Terms(
        "bed, beds, bedroom, bedrooms, schlafzimmer, chambres, dormitorios, habitaciones, recámaras",
        "quartos, camere da letto, slaapkamers, sypialnie, sovrum, soverom, спальни, 寝室",
    ),
    "latitude": Terms("lat, latitude, breitengrad, latitud, latitudine, широта, 緯度"),
    "longitude": Terms("lon, lng, long, longitude, längengrad, laengengrad, longitud, longitudine, 経度"),
}
ANY_FACT = Terms(*(term for names in FACT_NAMES.values() for term in names.terms))

# Beside the price, amounts that are not it.
FORMER_PRICES = Terms(
    "old, was, previous, prev, original, former, before, strike*, line through, crossed, vorher, statt",
    "ancien, antes, anterior, precedente",
)
OTHER_AMOUNTS = Terms(
    "discount, drop, saving*, diff*, change, secondary",
    "deposit, bond, fee, fees, charges, tax, taxes, hoa, condo fee, maintenance, administration, commission",
    "utilities, cleaning, gratuity, *kaution, nebenkosten, heizkosten, betriebskosten, hausgeld, *provision",
    "courtage, dépôt, honoraires, fianza, gastos, expensas, condomínio, iptu, spese, cauzione, borg",
    "servicekosten, czynsz, kaucja, avgift, *utgifter, fellesgjeld, залог, комиссия",
    "管理費, 共益費, 敷金, 礼金",
    "mortgage, loan, emi, instalment, installment, financ*, finanzier*, hipoteca, mutuo, rata, ипотек*",
    "estimate*, average, avg, median, per sq*, per m*2, per meter, per metre, per area, per unit area",
    "sqm, sqft, sq ft, square, m2, qm, quadratmeter*, stellplatz*",
)
# Beside the living area, areas that are not it.
OTHER_AREAS = Terms(
    "plot, lot, land, garden, terrace, balcony, kitchen, garage, grundstück*, grundstueck*, nutzfl*",
    "terrain, terreno, parcela, perceel*, działk*, tomt*, участ*, кухн*, 土地",
)
OTHER_ROOMS = Terms("bath*, bad*, toilet*, reception*, living room*, parking, car, cars, size, area")
LIVING_AREAS = Terms("living, floor, interior, wohn*, habitable, útil, woon*, wonen, boarea, boyta, 専有")
PERIOD_NAMES = {
    "night": Terms("night, nightly, nacht, nuit, noche"),
    "week": Terms("week, weekly, pw, woche, semaine, semana"),
    "month": Terms(
        "month, monthly, pcm, monat*, kaltmiete, warmmiete, mois, mensuel, mensual, mensal, maand"
    ),
    "year": Terms("annual, yearly, per year, jahres*, annuel, anual"),
}

LISTINGS = Terms(
    "listing*, result*, card, tile, item, items, propert*, offer*, ad, ads, advert*, estate*, home, homes",
    "unit, units, flat, flats, apartment*, rental*, object*, objekt*, immobil*, annonce*, anuncio*",
    "hit, hits, classified*, teaser, entry, posting*",
)
# What stands around the content on every page of a site.
FURNITURE = Terms(
    "nav, navbar, navigation, *menu, menus, footer, breadcrumb*, dropdown, facet*, cookie*, consent",
    "marker, markers, pin, pins",
)
DECORATIONS = Terms("logo*, icon*, avatar, badge, placeholder, sprite, button, btn, svg, pixel, spacer")
ADVERTS = Terms("ad, ads, advert*, adv, banner, sponsor*, promo*, partner*, werbung, publicidad, publicité")

# A page's own listings are not these. The first list is for names in markup, the second for headings.
SUGGESTED_PART = Terms(
    "similar*, related, recommend*, suggested, suggestions, nearby, surrounding, recently viewed, last viewed"
)
SUGGESTED_HEADING = Terms(
    "similar*, related, recommend*, suggest*, nearby, you may, you might, also like, also viewed",
    "recently viewed, other propert*, other homes, other listings, outside your, outside of your",
    "ähnlich*, könnte* sie, könnte* dich, könnte* ihnen, könnte* dir, empfehlung*, empfohlen*",
    "zuletzt angesehen, in der umgebung, in der nähe, similaire*, à proximité, aimerez aussi, pourrai* vous",
    "parecid*, te puede* interesar, semelhante*, recomend*, simili, potrebbe* interessarti, vergelijkba*",
    "soortgelijk*, in de buurt, podobn*, polecane, liknande, lignende, hasonló*, benzer",
    "похожие, рекоменд*, おすすめ, 似た, 最近見た",
)
SORTING = Terms("sort*, order*, trier, tri, orden*, ordina*, ordre, ordem, sıral*")
NO_RESULTS = Terms(
    "no results, 0 results, no match*, no exact match*, no propert*, 0 propert*, no listings, no homes",
    "0 homes, nothing found, couldn t find, could not find, didn t find any, keine ergebnisse, keine treffer",
    "0 ergebnisse, 0 treffer, keine passenden, aucun résultat, aucune annonce, sin resultados",
    "no hay resultados, no encontramos, nenhum resultado, sem resultados, nessun risultato, geen resultaten",
    "brak wyników, inga träffar, ничего не найдено, 見つかりません",
)
CHALLENGE = Terms(
    "*captcha*, robot, roboter, just a moment, are you human, are you a human, you are human, access denied",
    "attention required, pardon our interruption, unusual traffic, checking your browser, security check",
    "press hold, request blocked, been blocked, has been denied, zugriff verweigert, accès refusé, робот",
    "before you continue, we value your privacy, accept all, alle akzeptieren, tout accepter",
)
NEXT_PAGE = Terms(
    "next, nächste*, naechste*, weiter, vor, suivant*, siguiente, seguinte, próxim*, successiv*, avanti",
    "volgende, następn*, dalej, nästa, neste, næste, seuraava, další, következő, următoarea, sonraki",
    "следующая, дальше, далее, вперед, 次へ, 次の",
)
