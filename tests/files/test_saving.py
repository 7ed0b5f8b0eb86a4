"""A save replaces a file whole, and changes nothing else about it."""

import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import assert_same

import oddsocks as od

SAMPLER = od.Sampler(od.Socks(11), (11, 0), seed=1)
posix = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and pipes")


def test_threads_that_save_to_one_path_leave_one_whole_file(tmp_path, monkeypatch):
    posts, path = [SAMPLER.rejection(draws) for draws in (10, 300, 2000)], tmp_path / "post"
    together, savez = threading.Barrier(len(posts), timeout=60), np.savez

    def overlapping(file, **arrays):
        together.wait()
        savez(file, **arrays)
        together.wait()

    monkeypatch.setattr(np, "savez", overlapping)
    with ThreadPoolExecutor(len(posts)) as threads:
        list(threads.map(lambda post: post.save(path), posts))
    loaded = od.load(path)
    assert_same(loaded, next(post for post in posts if len(post) == len(loaded)))
    assert os.listdir(tmp_path) == ["post"]


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o750])
def test_a_file_keeps_its_permissions(mode, tmp_path):
    path = tmp_path / "fit"
    path.touch()
    path.chmod(mode)
    SAMPLER.rejection(10, checkpoint=path).save(path)
    assert stat.S_IMODE(path.stat().st_mode) == mode


@posix
def test_a_new_file_is_like_any_other_and_a_link_stays_one(tmp_path):
    path = tmp_path / ("x" * 255)
    (tmp_path / "other").touch()
    (tmp_path / "link").symlink_to(path)
    SAMPLER.rejection(10).save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert path.stat().st_mode == (tmp_path / "other").stat().st_mode


@posix
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(ValueError, match="a pipe"):
        SAMPLER.rejection(10).save(pipe)
    with pytest.raises(ValueError, match="a pipe"):
        SAMPLER.rejection(10, checkpoint=pipe)
    assert pipe.is_fifo()


def test_a_read_only_file_is_not_replaced(tmp_path):
    (path := tmp_path / "post").write_text("precious")
    path.chmod(0o444)
    if os.access(path, os.W_OK):
        pytest.skip("root may write to any file")
    with pytest.raises(PermissionError):
        SAMPLER.rejection(10).save(path)
    assert path.read_text() == "precious"
