"""Saving replaces the contents of a file, and nothing else about it."""

import os
import stat

import pytest

import minigrad as mg

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs pipes, links and modes")


@pytest.fixture(params=["weights", "picture"])
def save(request):
    if request.param == "weights":
        return lambda path: mg.save({"w": mg.ones(1)}, path)
    return mg.draw(mg.ones(1, requires_grad=True) * 2).save


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.dot"


@pytest.mark.parametrize("through_link", [False, True])
def test_a_write_protected_file_stays(save, path, through_link):
    path.write_text("old")
    path.chmod(0o444)
    (link := path.with_name("link.dot")).symlink_to(path)
    with pytest.raises(PermissionError, match="write-protected"):
        save(link if through_link else path)
    assert path.read_text() == "old"


def test_a_named_pipe_gets_the_contents(save, path):
    save(path)
    os.mkfifo(pipe := path.with_name("pipe.dot"))
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        save(pipe)
        assert reader.read() == path.read_bytes()
    assert pipe.is_fifo()


def test_a_device_stays(save, path):
    # A copy of /dev/null, so that a failure cannot replace the real one.
    try:
        os.mknod(path, stat.S_IFCHR | 0o666, os.stat(os.devnull).st_rdev)
        path.write_bytes(b"")
    except PermissionError:
        pytest.skip("cannot make a device here")
    save(path)
    assert path.is_char_device()


@pytest.mark.parametrize("exists", [False, True])
def test_a_link_stays_and_its_target_is_written(save, path, exists):
    if exists:
        path.write_text("")
    (link := path.with_name("link.dot")).symlink_to(path.name)
    save(link)
    assert link.is_symlink() and path.stat().st_size


def test_mode_and_owner_stay(save, path):
    path.touch(0o600)
    if os.geteuid() == 0:
        os.chown(path, 1, 1)
    old = path.stat()
    save(path)
    new = path.stat()
    assert (new.st_mode, new.st_uid, new.st_gid) == (old.st_mode, old.st_uid, old.st_gid)


def test_a_folder_is_refused(save, path):
    path.mkdir()
    with pytest.raises(IsADirectoryError):
        save(path)
