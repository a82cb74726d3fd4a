from functools import partial

import pytest

from tests.git import git_in

CART = '''"""Carts."""

from shop.money import to_cents


def apply_discount(total, percent):
    return to_cents(total - total * percent / 100)


def count_items(lines):
    return sum(line.quantity for line in lines)
'''
SHOP = {
    "shop/cart.py": CART,
    "shop/money.py": "def to_cents(amount):\n    return round(amount * 100)\n",
    "shop/mail.py": "def send_receipt(address):\n    smtp.deliver(address)\n",
    "tests/test_cart.py": (
        "from shop.cart import apply_discount\n\n\n"
        "def test_half_off():\n    assert apply_discount(2, 50) == 100\n"
    ),
    "README.md": "# Shop\n\n## Install\n\nRun pip.\n\n## Licence\n\nMIT.\n",
}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "repo").mkdir()
    return tmp_path / "repo"


@pytest.fixture
def write(root):
    def write_files(files):
        for path, content in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content.encode() if isinstance(content, str) else content)
        return root

    return write_files


@pytest.fixture
def shop(write):
    return write(SHOP)


@pytest.fixture
def git(root):
    run = partial(git_in, root)
    run("init", "--quiet", "--initial-branch=main")
    return run
