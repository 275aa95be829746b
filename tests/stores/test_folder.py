"""A store's folder is kept from other users and from git."""

import shutil
import stat
import subprocess

import pytest

import collector


def is_private(path):
    return not stat.S_IMODE(path.stat().st_mode) & 0o077


def seen_by_git(folder):
    if not shutil.which("git"):
        pytest.skip("needs git")
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    return set(
        subprocess.check_output(
            ["git", "ls-files", "-o", "--exclude-standard"], cwd=folder, text=True
        ).split()
    )


@pytest.fixture
def user(shell, site):
    shell.configure(acme={"url": site.serve("/", [{"id": 1}, {"name": "a reject"}]), "id": "id"})
    return shell


def test_a_new_store_and_its_copy(user):
    user("run"), user("copy", ".collector", "backups/today")
    assert is_private(user.folder / ".collector")
    assert is_private(user.folder / "backups/today")
    assert seen_by_git(user.folder) == {"sources.toml"}


@pytest.mark.parametrize("command", ["run", "status"])
def test_a_store_that_an_earlier_release_made(user, command):
    user("run", "--store", "flats")
    (user.folder / "flats/.gitignore").unlink()
    (user.folder / "flats").chmod(0o755)
    user(command, "--store", "flats")
    assert is_private(user.folder / "flats")
    assert seen_by_git(user.folder) == {"sources.toml"}


@pytest.mark.parametrize("name", [".", "notes"])
def test_a_folder_with_other_things_hides_only_what_is_the_stores(user, name):
    folder = user.folder / name
    (folder / "work").mkdir(parents=True)
    for path in (folder / "work/plan.txt", folder / "todo.txt"):
        path.write_text("mine")
    folder.chmod(0o755), (folder / "work").chmod(0o755)
    assert user("run", "--store", name).code == 0
    paths = (folder, folder / "work", folder / "collector.sqlite", folder / "rejects")
    assert list(map(is_private, paths)) == [False, False, True, True]
    seen = {path.rpartition("/")[2] for path in seen_by_git(user.folder)}
    assert seen == {"sources.toml", "plan.txt", "todo.txt", ".gitignore"}
    assert user("export", "--store", name, "--output", f"{name}/flats.csv").code == 0


def test_a_users_own_gitignore_stays_as_it_is(user):
    (user.folder / ".gitignore").write_text("*.pyc\n")
    user("run", "--store", ".")
    assert (user.folder / ".gitignore").read_text() == "*.pyc\n"


@pytest.mark.parametrize(("before", "after"), [(0o555, 0o555), (0o2775, 0o2770)])
def test_a_folder_that_is_read_only_or_shared_with_a_group_stays_so(user, before, after):
    user("run")
    (folder := user.folder / ".collector").chmod(before)
    assert len(user("export").lines) == 1
    with collector.open(folder) as store:
        assert len(list(store.listings())) == 1
    assert stat.S_IMODE(folder.stat().st_mode) == after
    folder.chmod(0o700)
