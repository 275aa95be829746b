"""An archive in memory, for a preview, which may write nothing."""


class ScratchArchive(dict[str, bytes]):
    def put(self, key: str, data: bytes) -> None:
        self[key] = data

    def names(self, folder: str) -> list[str]:
        return sorted({key.removeprefix(f"{folder}/").partition("/")[0] for key in self._under(folder)})

    def delete(self, key: str) -> None:
        self.pop(key, None)

    def clear(self, folder: str = "") -> None:
        for key in self._under(folder):
            del self[key]

    def _under(self, folder: str) -> list[str]:
        return [key for key in self if key.startswith(f"{folder}/")]
