import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from ues.context.repository import index
from ues.context.repository.cache import Cache
from ues.context.repository.search import Repository

INDEX = ".ues-cache/repository/index"


def find(root, task="discount", cache=True):
    return Repository(root, cache).find(task, budget=4000)


@pytest.fixture
def indexed(monkeypatch):
    """The paths that were read for the index."""
    paths = []
    real = index.index_file
    monkeypatch.setattr(index, "index_file", lambda *given: paths.append(given[0]) or real(*given))
    return paths


def test_only_changed_files_are_read_again(shop, write, indexed):
    time.sleep(0.05)
    find(shop)
    indexed.clear()
    write({"shop/tax.py": "def discount_tax(): ...\n", "shop/mail.py": "discount = 1\n"})
    (shop / "shop/money.py").unlink()
    evidence = find(shop)
    assert indexed == ["shop/mail.py", "shop/tax.py"]
    assert evidence == find(shop, cache=False)


@pytest.mark.parametrize("pause", [0, 0.05])
@pytest.mark.parametrize("same_object", [True, False])
def test_an_edit_that_keeps_size_and_mtime_is_seen(write, pause, same_object):
    root = write({"a.py": "apple = 1\n"})
    time.sleep(pause)
    repository = Repository(root)
    assert repository.find("apple", budget=99).excerpts
    before = (root / "a.py").stat()
    write({"a.py": "lemon = 1\n"})
    os.utime(root / "a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    repository = repository if same_object else Repository(root)
    assert repository.find("lemon", budget=99).excerpts[0].text == "lemon = 1\n"


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda old: old[:-9], lambda old: old[:200] + bytes(99) + old[299:]],
    ids=["emptied", "cut short", "overwritten"],
)
def test_a_damaged_index_is_rebuilt(shop, damage):
    time.sleep(0.05)
    expected = find(shop)
    sound = (shop / INDEX).read_bytes()
    (shop / INDEX).write_bytes(damage(sound))
    assert find(shop) == expected
    assert (shop / INDEX).read_bytes() == sound


def test_nonsense_with_a_right_checksum_is_rebuilt(shop):
    expected = find(shop)
    cache = Cache(shop, enabled=True)
    for content in (b"x", b"\xff" * 99, bytes(99), bytes(cache.load("index"))[:-1]):
        cache.save("index", content)
        assert find(shop) == expected


def test_a_shipped_index_cannot_name_a_file_outside(shop):
    expected = find(shop)
    (shop.parent / "loot12.py").write_text("def apply_discount(): ...\n")
    cache = Cache(shop, enabled=True)
    cache.save("index", bytes(cache.load("index")).replace(b"shop/cart.py", b"../loot12.py"))
    assert find(shop) == expected


@pytest.mark.parametrize("link", [".ues-cache", ".ues-cache/repository", INDEX])
def test_a_shipped_symlink_is_not_written_through(shop, link):
    outside = shop.parent / "outside"
    outside.mkdir()
    (shop / link).parent.mkdir(parents=True, exist_ok=True)
    (shop / link).symlink_to(outside)
    assert find(shop).excerpts
    assert list(outside.iterdir()) == []


def test_it_works_where_no_cache_can_be_written(shop, write):
    write({".ues-cache": "a file in the way, which stops root too"})
    assert find(shop) == find(shop, cache=False)


def test_nothing_is_written_without_a_cache(shop):
    assert find(shop, cache=False).excerpts
    assert not (shop / ".ues-cache").exists()


def test_searches_in_parallel_agree_while_files_change(shop, write):
    def search(number):
        write({f"notes/{number}.txt": "unrelated\n"})
        return find(shop).excerpts[0].text

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(search, range(24)))) == 1
    assert [file.name for file in (shop / INDEX).parent.iterdir()] == ["index"]


def test_an_index_that_is_kept_up_equals_one_built_afresh(write, monkeypatch):
    chance, root = random.Random(1), write({"keep.py": "kept = 1\n"})
    repository = Repository(root, cache=False)
    monkeypatch.setattr(index, "_may_change_unseen", lambda _: False)
    for _ in range(40):
        for name in chance.sample("abcdefghmz", 3):
            write({f"{name}.py": f"def word{chance.randrange(99)}(): ...\n" * chance.randrange(70)})
        (root / f"{chance.choice('abcdefghmz')}.py").unlink(missing_ok=True)
        kept, fresh = repository.index(), Repository(root, cache=False).index()
        assert replace(kept, stamps=fresh.stamps).to_bytes() == fresh.to_bytes()
