"""What both archives must do beyond keeping a file."""


def test_names_are_those_directly_in_a_folder(store):
    for key in ("a/b/one", "a/b/two", "a/file", "ab/other"):
        store.archive.put(key, b"")
    assert store.archive.names("a") == ["b", "file"]
    assert store.archive.names("a/b") == ["one", "two"]
    assert store.archive.names("a/absent") == store.archive.names("a/file") == []


def test_deleting_takes_one_file_and_can_be_repeated(store):
    store.archive.put("a/one", b"1")
    store.archive.put("a/one-more", b"2")
    store.archive.delete("a/one")
    store.archive.delete("a/one")
    assert store.archive.names("a") == ["one-more"]
