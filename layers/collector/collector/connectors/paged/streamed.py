"""A connector whose format can be parsed as it arrives."""

from abc import abstractmethod
from collections.abc import Iterator

from collector.connectors.contract import Context
from collector.connectors.paged.connector import PagedConnector
from collector.connectors.paged.file_walk import FileWalk
from collector.connectors.paged.reading import Parsed, Reading, Warn
from collector.fetch.messages import Response
from collector.model.page import Page


class StreamedConnector(PagedConnector):
    """With no `paging`, the source is one file of any size. With it, each page is parsed whole."""

    @abstractmethod
    def parse(self, text: Iterator[bytes], state: str, warn: Warn) -> Iterator[Parsed]:
        """`state` is empty at the start of a file, and otherwise that of the row before `text`."""

    @property
    def streams(self) -> bool:
        return self.paging is None

    def is_read_whole(self, start: bytes) -> bool:
        """Whether a file that starts so cannot be parsed in pieces after all."""
        return False

    def is_partial(self, start: bytes) -> bool:
        """Whether a file that starts so says that it holds only some of the source's listings."""
        return False

    def read_text(self, utf8: bytes, response: Response) -> Reading:
        reading = Reading(is_partial=self.is_partial(utf8))
        reading.rows += (parsed.row for parsed in self.parse(iter([utf8]), "", reading.warnings.append))
        return reading

    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        return FileWalk(self, cursor, context).pages() if self.streams else super().fetch_new(cursor, context)
