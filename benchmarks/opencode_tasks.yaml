# Model-written tasks whose tools print a lot, for opencode_tokens.py. Steps and `needs` are as in a
# context episode. `lookFor` is what the agent searches for if a fact was cut from its request.
tasks:
  - id: verbose-test-run
    task: The shipping tests fail since yesterday. Find the cause and fix it.
    repository: shop
    lookFor: FAILED
    prepare: |
      sed -i 's/grams <= heaviest/grams < heaviest/' shop/shipping.py
      cat > tests/test_shipping.py <<'END'
      import pytest
      from shop.money import Money
      from shop.shipping import ZONES, shipping_cost


      @pytest.mark.parametrize("grams", range(20, 501, 5))
      @pytest.mark.parametrize("country", ZONES)
      def test_light_parcels_cost_the_same(country, grams):
          cost = shipping_cost(country, grams, Money(1000))
          assert cost == shipping_cost(country, 1, Money(1000))
      END
    steps:
      - bash: {command: python -m pytest -v}
      - needs: ["test_light_parcels_cost_the_same[DE-500]", "assert Money(cents=490) == Money(cents=290)"]
        read: {path: shop/shipping.py}
      - edit: {path: shop/shipping.py, old: grams < heaviest, new: grams <= heaviest}
      - bash: {command: python -m pytest -v}
    answer: {say: A parcel of exactly 500 g fell into the next band. All tests pass., needs: [" passed in "]}
    check: python -m pytest -q

  - id: nightly-import-log
    task: The nightly import (python nightly.py) loses a row. Find out which and why, and fix it.
    repository: shop
    lookFor: skipped
    prepare: |
      cat > nightly.py <<'END'
      import csv, logging, sys
      from shop.errors import ShopError
      from shop.money import Money

      logging.basicConfig(level="DEBUG", format="%(asctime)s %(levelname)s %(name)s: %(message)s")
      log = logging.getLogger("nightly")
      rows, done = list(csv.DictReader(open("prices.csv"))), 0
      for row in rows:
          log.debug("reading %s", row["sku"])
          try:
              price = Money.parse(row["price"])
          except ShopError as error:
              log.warning("skipped %s: %s", row["sku"], error)
              continue
          log.info("stored %s at %s", row["sku"], price)
          done += 1
      log.info("imported %d of %d rows", done, len(rows))
      sys.exit(done != len(rows))
      END
      python - <<'END'
      rows = [f"SKU-{n},{n % 900}.{n % 100:02d}" for n in range(8000)]
      rows[3141] = 'SKU-3141,"1,299.00"'
      open("prices.csv", "w").write("\n".join(["sku,price", *rows, ""]))
      END
    steps:
      - bash: {command: python nightly.py}
      - needs: ["skipped SKU-3141: '1,299.00' is not an amount"]
        read: {path: shop/money.py}
      - edit: {path: shop/money.py, old: Decimal(text.strip()), new: 'Decimal(text.strip().replace(",", ""))'}
      - bash: {command: python nightly.py}
      - needs: [imported 8000 of 8000 rows]
        bash: {command: python -m pytest -q tests/test_money.py}
    answer: {say: SKU-3141 has a thousands separator., needs: [" passed"]}
    check: python nightly.py

  - id: message-in-a-large-module
    task: In our vendored argparse.py, reword the error about required arguments to start with "missing".
    standardLibrary: [argparse.py]
    lookFor: required
    steps:
      - read: {path: vendor/argparse.py}
      - edit:
          path: vendor/argparse.py
          old: "self.error(_('the following arguments are required: %s') %"
          new: "self.error(_('missing arguments: %s') %"
      - bash: {command: python -m py_compile vendor/argparse.py && git diff --stat}
    answer: {say: The message is reworded., needs: [1 file changed]}
    check: grep -q "missing arguments" vendor/argparse.py

  - id: wide-search
    task: Our vendored asyncio waits too long for a TLS handshake. Lower that timeout to 20 seconds.
    standardLibrary: [asyncio]
    lookFor: HANDSHAKE_TIMEOUT
    steps:
      - bash: {command: grep -rni timeout vendor/asyncio}
      - needs: [SSL_HANDSHAKE_TIMEOUT = 60.0]
        read: {path: vendor/asyncio/constants.py}
      - edit: {path: vendor/asyncio/constants.py, old: SSL_HANDSHAKE_TIMEOUT = 60.0, new: SSL_HANDSHAKE_TIMEOUT = 20.0}
      - grep: {pattern: SSL_HANDSHAKE_TIMEOUT}
    answer: {say: It is now 20 seconds., needs: [SSL_HANDSHAKE_TIMEOUT = 20.0]}
    check: grep -q "SSL_HANDSHAKE_TIMEOUT = 20.0" vendor/asyncio/constants.py

  - id: noisy-linter
    task: Run ruff with all rules, and remove the unused import that it finds. Leave the style findings.
    repository: logstat
    lookFor: unused
    prepare: |
      sed -i '2a import socket' logstat/render.py
    steps:
      - bash: {command: python -m ruff check --no-cache --select ALL .}
      - needs: ["`socket` imported but unused"]
        read: {path: logstat/render.py}
      - edit: {path: logstat/render.py, old: "import socket\n", new: ""}
      - bash: {command: python -m ruff check --no-cache --select F . && python -m pytest -q}
    answer: {say: The unused import is gone., needs: [All checks passed]}
    check: python -m ruff check --no-cache --select F .

  - id: fact-in-a-dump
    task: How many bytes is a pointer in the Python that this project runs on? Write it in NOTES.md.
    repository: logstat
    lookFor: SIZEOF
    steps:
      - bash: {command: python -m sysconfig}
      - needs: ['SIZEOF_VOID_P = "8"']
        write: {path: NOTES.md, content: "A pointer has 8 bytes.\n"}
    answer: {say: 8 bytes.}
    check: grep -q "8 bytes" NOTES.md

  - id: review-a-diff
    task: Review my uncommitted reformatting of vendor/json. It should not change behaviour; undo whatever does.
    standardLibrary: [json]
    lookFor: allow_nan
    prepare: |
      git add -A && git commit -qm "Vendor json"
      python -m ruff format --no-cache -q vendor
      sed -i '0,/^    allow_nan=True,/s//    allow_nan=False,/' vendor/json/__init__.py
    commit: false
    steps:
      - bash: {command: git diff}
      - needs: ["+    allow_nan=False,"]
        edit: {path: vendor/json/__init__.py, old: "    allow_nan=False,", new: "    allow_nan=True,"}
      - bash: {command: python -m compileall -q vendor && git status --short}
    answer: {say: One default had changed and is restored., needs: [vendor/json/__init__.py]}
    check: "! grep -q allow_nan=False, vendor/json/__init__.py"
