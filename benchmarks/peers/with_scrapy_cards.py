"""Scrapy on numbered result pages, into SQLite: with_scrapy_cards.py PAGES FOLDER URL…"""

import json
import sqlite3
import sys
from collections.abc import AsyncIterator
from itertools import product
from pathlib import Path
from typing import Any

import scrapy
from scrapy.crawler import CrawlerProcess
from with_scrapy import SCHEMA, SETTINGS

_FIELDS = {"title": "a.title", "price": ".price", "size": ".size"}


class Cards(scrapy.Spider):
    name = "cards"

    async def start(self) -> AsyncIterator[scrapy.Request]:
        for url, page in product(urls, range(1, int(pages) + 1)):
            yield scrapy.Request(f"{url}?page={page}")

    def parse(self, response: Any) -> None:
        with database:
            for card in response.css("article.card"):
                link = response.urljoin(card.css("a.title::attr(href)").get())
                fields = {
                    name: card.css(path).xpath("normalize-space()").get() for name, path in _FIELDS.items()
                }
                row = "portal", link, card.get(), json.dumps(fields)
                database.execute("INSERT OR IGNORE INTO listings VALUES (?, ?, ?, ?)", row)


if __name__ == "__main__":
    pages, folder, *urls = sys.argv[1:]
    database = sqlite3.connect(Path(folder, "store.sqlite"))
    database.executescript(SCHEMA.replace("raw TEXT,", "raw TEXT, fields TEXT,"))
    process = CrawlerProcess(SETTINGS)
    process.crawl(Cards)
    process.start()
    database.close()
