version: 1
description: Work on an order backend in Python.
episodes:
  - id: quote-off-by-a-cent
    task: >-
      test_the_parts_of_a_quote_add_up started failing after yesterday's clean-up. Some quotes with
      a coupon are off by a cent. Find the cause and fix it.
    repository: ../../../fixtures/repos/shop
    recording: ../../../fixtures/episodes/quote-off-by-a-cent.json
    setup:
      - path: shop/money.py
        old: |2
                  shares = [self.cents * weight // whole for weight in weights]
                  by_remainder = sorted(range(len(weights)), key=lambda i: -(self.cents * weights[i] % whole))
                  for index in by_remainder[: self.cents - sum(shares)]:
                      shares[index] += 1
                  return [Money(share) for share in shares]
        new: |2
                  return [Money(round(self.cents * weight / whole)) for weight in weights]
    attempts:
      - steps:
          - say: I'll run the tests to see the failure.
            bash: {command: python -m pytest}
          - say: The total differs from the sum of its parts by one cent. I'll read how a quote is built.
            needs: ["assert priced.total == priced.subtotal - priced.discount", "tests/test_pricing.py"]
            grep: {pattern: "def quote|class Quote"}
          - needs: ["shop/pricing.py"]
            read: {path: shop/pricing.py}
          - say: The total adds the nets of the lines, which come from splitting the discount.
            needs: ["shares = discount.allocate(", "return total(self.net_by_sku.values())"]
            grep: {pattern: allocate}
          - needs: ["shop/money.py"]
            read: {path: shop/money.py}
          - say: >-
              allocate rounds each share alone, so the parts need not add up. I'll floor the shares
              and give the cents that are left to the largest remainders.
            needs: ["so that the parts add up to it", "whole = sum(weights)"]
            edit:
              path: shop/money.py
              old: |2
                        return [Money(round(self.cents * weight / whole)) for weight in weights]
              new: |2
                        shares = [self.cents * weight // whole for weight in weights]
                        order = sorted(range(len(weights)), key=lambda i: -(self.cents * weights[i] % whole))
                        for index in order[: self.cents - sum(shares)]:
                            shares[index] += 1
                        return [Money(share) for share in shares]
          - say: The unit tests of Money missed this, so I'll add a case.
            read: {path: tests/test_money.py}
          - edit:
              path: tests/test_money.py
              old: |2
                    assert total(Money(0).allocate([0, 0])) == Money(0)
              new: |2
                    assert total(Money(0).allocate([0, 0])) == Money(0)


                def test_allocation_loses_no_cent():
                    assert Money(100).allocate([1, 1, 1]) == [Money(34), Money(33), Money(33)]
          - bash: {command: python -m pytest}
        answer:
          say: >-
            Money.allocate rounded each share on its own, so a discount could gain or lose a cent.
            It now hands out the remainder, a new test covers that, and all 60 tests pass.
          needs: ["60 passed"]
        check: python -m pytest

  - id: capped-coupon
    task: Add an optional cap to percent coupons, so that "20% off, up to 15.00" can be offered.
    repository: ../../../fixtures/repos/shop
    recording: ../../../fixtures/episodes/capped-coupon.json
    attempts:
      - steps:
          - say: I'll find where coupons are defined and used.
            grep: {pattern: "(?i)coupon"}
          - needs: ["shop/discounts.py"]
            read: {path: shop/discounts.py}
          - say: Coupons are stored, so the table needs a column too.
            needs: ["INSERT INTO coupons VALUES", "shop/db.py"]
            read: {path: shop/db.py}
          - say: Released migrations are never edited, so I'll append one.
            needs: ["a released one is never edited", "CREATE TABLE coupons"]
            edit:
              path: shop/db.py
              old: |2
                    """,
                ]
              new: |2
                    """,
                    "ALTER TABLE coupons ADD COLUMN cap INTEGER",
                ]
          - edit:
              path: shop/discounts.py
              old: |2
                    expires_at: int | None = None

                    def discount(self, subtotal):
                        """What comes off `subtotal`; never more than all of it."""
                        if subtotal < self.minimum:
                            raise ShopError(f"{self.code} needs an order of at least {self.minimum}")
                        if self.kind == "percent":
                            return subtotal.percent(self.value)
              new: |2
                    expires_at: int | None = None
                    cap: Money | None = None

                    def discount(self, subtotal):
                        """What comes off `subtotal`; never more than all of it."""
                        if subtotal < self.minimum:
                            raise ShopError(f"{self.code} needs an order of at least {self.minimum}")
                        if self.kind == "percent":
                            off = subtotal.percent(self.value)
                            return off if self.cap is None else min(off, self.cap)
          - edit:
              path: shop/discounts.py
              old: |2
                            "INSERT INTO coupons VALUES (?, ?, ?, ?, ?)",
                            (
                                coupon.code.upper(),
              new: |2
                            "INSERT INTO coupons (cap, code, kind, value, minimum, expires_at) "
                            "VALUES (?, ?, ?, ?, ?, ?)",
                            (
                                None if coupon.cap is None else coupon.cap.cents,
                                coupon.code.upper(),
          - edit:
              path: shop/discounts.py
              old: |2
                    return Coupon(row["code"], row["kind"], row["value"], Money(row["minimum"]), row["expires_at"])
              new: |2
                    cap = None if row["cap"] is None else Money(row["cap"])
                    minimum = Money(row["minimum"])
                    return Coupon(row["code"], row["kind"], row["value"], minimum, row["expires_at"], cap)
          - say: Now a test, beside the other coupon tests.
            needs: ["tests/test_pricing.py"]
            read: {path: tests/test_pricing.py}
          - needs: ["import Coupon, add_coupon, find_coupon"]
            edit:
              path: tests/test_pricing.py
              old: |
                def test_a_coupon_has_a_minimum():
              new: |
                def test_a_percent_coupon_stops_at_its_cap(db, now):
                    add_coupon(db, Coupon("TWENTY", "percent", 20, cap=Money(1500)))
                    coupon = find_coupon(db, "TWENTY", now)
                    assert coupon.discount(Money(5000)) == Money(1000)
                    assert coupon.discount(Money(20000)) == Money(1500)


                def test_a_coupon_has_a_minimum():
          - bash: {command: python -m pytest -q}
        answer:
          say: >-
            Percent coupons take an optional cap, stored in a new column by a fifth migration. A new
            test covers both sides of the cap, and all 60 tests pass.
          needs: ["60 passed"]
        check: python -m pytest -q

  - id: refund-counted-twice
    task: >-
      In production some refunds are recorded twice when the payment provider retries its webhook.
      Make the webhook handler idempotent. A retried event must get a 200 and change nothing.
    repository: ../../../fixtures/repos/shop
    recording: ../../../fixtures/episodes/refund-counted-twice.json
    attempts:
      - steps:
          - say: I'll start from the webhook code.
            grep: {pattern: "(?i)webhook"}
          - needs: ["shop/payments.py"]
            read: {path: shop/payments.py}
          - needs: ["docs/operations.md"]
            read: {path: docs/operations.md}
          - say: Nothing remembers which events were handled. I'll see what an event looks like.
            needs: ["def handle_webhook(", "the same event can arrive more"]
            read: {path: tests/test_payments.py}
          - say: Events carry an id. First a test that shows the bug.
            needs: ['event = {"id": event_id', "def send(event_id, kind, amount"]
            edit:
              path: tests/test_payments.py
              old: |
                def test_unknown_events_are_ignored(deliver):
              new: |
                def test_a_retried_event_changes_nothing(db, order, deliver):
                    for _ in range(2):
                        deliver("e1", "payment.succeeded", order.total.cents)
                    results = [deliver("e2", "refund.created", 500) for _ in range(2)]
                    assert results == ["processed", "duplicate"]
                    assert payments.balance(db, order.id) == order.total - Money(500)


                def test_unknown_events_are_ignored(deliver):
          - bash: {command: python -m pytest tests/test_payments.py}
          - say: It fails, and a retried payment even raises a conflict. I need a table of handled events.
            needs: ["order 1 is paid and cannot become paid"]
            read: {path: shop/db.py}
          - needs: ["a released one is never edited"]
            edit:
              path: shop/db.py
              old: |2
                    """,
                ]
              new: |2
                    """,
                    "CREATE TABLE webhook_events (id TEXT PRIMARY KEY, received_at INTEGER NOT NULL)",
                ]
          - edit:
              path: shop/payments.py
              old: |2
                    handler(db, get_order(db, event["orderId"]), Money(event.get("amount", 0)), now)
              new: |2
                    with db:
                        claim = db.execute("INSERT OR IGNORE INTO webhook_events VALUES (?, ?)", (event["id"], now))
                    if not claim.rowcount:
                        return "duplicate"
                    handler(db, get_order(db, event["orderId"]), Money(event.get("amount", 0)), now)
          - bash: {command: python -m pytest tests/test_payments.py}
        answer:
          say: >-
            The handler now claims each event's id in a new webhook_events table before it acts,
            and answers "duplicate" to a retry. The payment tests pass, with a new one for retries.
          needs: ["7 passed"]
        check: &early-refund |
          cat > tests/test_early_refund.py <<'END'
          import pytest
          from shop import payments
          from shop.errors import ConflictError
          from test_payments import deliver


          def test_a_refund_that_came_too_early_works_when_retried(db, order, deliver):
              with pytest.raises(ConflictError):
                  deliver("e2", "refund.created", 500)
              deliver("e1", "payment.succeeded", order.total.cents)
              assert deliver("e2", "refund.created", 500) == "processed"
          END
          python -m pytest; status=$?; rm tests/test_early_refund.py; exit $status
      - steps:
          - say: An event that failed stays claimed, so its retry is dropped. I'll look at the handler.
            needs: ["assert 'duplicate' == 'processed'", "with pytest.raises(ConflictError):"]
            read: {path: shop/payments.py}
          - say: The claim must commit with the effect. I'll check where the handlers commit.
            needs: ["INSERT OR IGNORE INTO webhook_events", "mark_paid(db, order.id)"]
            read: {path: shop/orders.py}
          - say: >-
              Each handler validates before its first write and commits through the same connection,
              so one transaction around claim and handler rolls the claim back on a failure.
            needs: ['order = _move(db, order_id, "paid")']
            edit:
              path: shop/payments.py
              old: |2
                    if not claim.rowcount:
                        return "duplicate"
                    handler(db, get_order(db, event["orderId"]), Money(event.get("amount", 0)), now)
              new: |2
                        if not claim.rowcount:
                            return "duplicate"
                        handler(db, get_order(db, event["orderId"]), Money(event.get("amount", 0)), now)
          - read: {path: tests/test_payments.py}
          - edit:
              path: tests/test_payments.py
              old: |
                def test_unknown_events_are_ignored(deliver):
              new: |
                def test_a_refused_event_can_be_retried(order, deliver):
                    with pytest.raises(ConflictError):
                        deliver("e2", "refund.created", 500)
                    deliver("e1", "payment.succeeded", order.total.cents)
                    assert deliver("e2", "refund.created", 500) == "processed"


                def test_unknown_events_are_ignored(deliver):
          - bash: {command: python -m pytest}
        answer:
          say: >-
            The claim on an event now commits together with its effect, so a refused event can be
            retried and a handled one cannot. All 61 tests pass.
          needs: ["61 passed"]
        check: *early-refund

  - id: sessions-outlive-password
    task: >-
      Security report: after a customer changes their password, a stolen session token still works.
      End every other session of the account on a password change, but keep the current one.
    repository: ../../../fixtures/repos/shop
    recording: ../../../fixtures/episodes/sessions-outlive-password.json
    attempts:
      - steps:
          - grep: {pattern: "change_password|sessions"}
          - needs: ["shop/accounts.py"]
            read: {path: shop/accounts.py}
          - say: change_password does not know the current session. I'll look at its caller.
            needs: ["def change_password(db, account_id, old, new):", "shop/api.py"]
            read: {path: shop/api.py}
          - say: The request has the token. I'll delete the other sessions in the same transaction.
            needs: ["def token(self):", "def _token_hash(token):", 'row["account_id"]']
            edit:
              path: shop/accounts.py
              old: |2
                            (salt, digest, account_id),
                        )
              new: |2
                            (salt, digest, account_id),
                        )
                        db.execute(
                            "DELETE FROM sessions WHERE account_id = ? AND token_hash != ?",
                            (account_id, _token_hash(keep_token)),
                        )
          - edit:
              path: shop/accounts.py
              old: |
                def change_password(db, account_id, old, new):
              new: |
                def change_password(db, account_id, old, new, keep_token=""):
                    """Every session of the account ends, except that of `keep_token`."""
          - edit:
              path: shop/api.py
              old: |2
                    accounts.change_password(app.db, app.account_id(request), data["old"], data["new"])
              new: |2
                    account_id = app.account_id(request)
                    accounts.change_password(app.db, account_id, data["old"], data["new"], request.token)
          - say: Now a test through the API.
            read: {path: tests/test_api.py}
          - needs: ["def token(call, account):", 'LOGIN = {"email"', "/account/password"]
            edit:
              path: tests/test_api.py
              old: |
                def test_bad_requests_say_why(call):
              new: |
                def test_a_new_password_ends_the_other_sessions(call, token):
                    stolen = call("POST", "/sessions", LOGIN)[1]["token"]
                    change = {"old": LOGIN["password"], "new": "a better password"}
                    assert call("POST", "/account/password", change, token)[0] == 200
                    assert call("POST", "/orders", BASKET, stolen)[0] == 401
                    assert call("POST", "/orders", BASKET, token)[0] == 201


                def test_bad_requests_say_why(call):
          - bash: {command: python -m pytest -v}
          - say: All pass. The API page should say so too.
            needs: ["60 passed"]
            grep: {pattern: password, path: docs}
          - needs: ["docs/api.md"]
            edit:
              path: docs/api.md
              old: A password has at least 10 characters.
              new: "A password has at least 10 characters.\nThe account's other sessions end at once."
        answer:
          say: >-
            Changing a password now ends the account's other sessions in the same transaction, and
            keeps the caller's. An API test covers both, the docs say so, and all 60 tests pass.
          needs: ["60 passed"]
        check: python -m pytest -q

  - id: stock-movements
    task: >-
      Large refactor across the whole repo: we cannot tell why a stock level changed. Add a
      stock_movements table by a migration, and record every receive, reserve, release and take in
      it with the order that caused it. Add a report of a product's movements and a route
      GET /products/SKU/movements for logged-in accounts. Update the tests and the docs.
    repository: ../../../fixtures/repos/shop
    recording: ../../../fixtures/episodes/stock-movements.json
    attempts:
      - steps:
          - say: I'll get an overview, and a baseline of the tests.
            glob: {pattern: "**/*"}
          - bash: {command: python -m pytest}
          - say: 59 pass. Now everything that touches stock.
            needs: ["59 passed"]
            grep: {pattern: "inventory|stock"}
          - needs: ["shop/inventory.py"]
            read: {path: shop/inventory.py}
          - needs: ["inventory.reserve(db, sku, line.quantity)"]
            read: {path: shop/orders.py}
          - read: {path: shop/db.py}
          - say: >-
              Plan: append a migration, log inside inventory so that no caller can forget, pass the
              order id from orders.py, then the report, the route, tests and docs.
            needs: ["a released one is never edited", "Callers own the transaction"]
            edit:
              path: shop/db.py
              old: |2
                    """,
                ]
              new: |2
                    """,
                    """
                    CREATE TABLE stock_movements (
                        id INTEGER PRIMARY KEY,
                        sku TEXT NOT NULL REFERENCES products,
                        kind TEXT NOT NULL,
                        quantity INTEGER NOT NULL,
                        order_id INTEGER REFERENCES orders
                    );
                    """,
                ]
          - needs:
              - SELECT on_hand - reserved FROM stock WHERE sku = ?
              - a delivery holds at least one item
              - AND on_hand - reserved >= ?1
              - UPDATE stock SET reserved = reserved - ? WHERE sku = ?
              - on_hand = on_hand - ?1, reserved = reserved - ?1
            write:
              path: shop/inventory.py
              content: |
                """Stock. Placing an order reserves it, and paying takes it. Callers own the transaction."""

                from shop.errors import NotFoundError, OutOfStockError, ShopError


                def available(db, sku):
                    row = db.execute("SELECT on_hand - reserved FROM stock WHERE sku = ?", (sku,)).fetchone()
                    if row is None:
                        raise NotFoundError(f"no product {sku}")
                    return row[0]


                def receive(db, sku, quantity):
                    """Goods arrived at the warehouse."""
                    if quantity < 1:
                        raise ShopError("a delivery holds at least one item")
                    available(db, sku)
                    db.execute("UPDATE stock SET on_hand = on_hand + ? WHERE sku = ?", (quantity, sku))
                    _log(db, sku, "receive", quantity, None)


                def reserve(db, sku, quantity, order_id):
                    changed = db.execute(
                        "UPDATE stock SET reserved = reserved + ?1 WHERE sku = ?2 AND on_hand - reserved >= ?1",
                        (quantity, sku),
                    ).rowcount
                    if not changed:
                        raise OutOfStockError(sku, quantity, available(db, sku))
                    _log(db, sku, "reserve", quantity, order_id)


                def release(db, sku, quantity, order_id):
                    """A reservation is no longer needed."""
                    db.execute("UPDATE stock SET reserved = reserved - ? WHERE sku = ?", (quantity, sku))
                    _log(db, sku, "release", quantity, order_id)


                def take(db, sku, quantity, order_id):
                    """A reservation became a sale."""
                    db.execute(
                        "UPDATE stock SET on_hand = on_hand - ?1, reserved = reserved - ?1 WHERE sku = ?2",
                        (quantity, sku),
                    )
                    _log(db, sku, "take", quantity, order_id)


                def _log(db, sku, kind, quantity, order_id):
                    db.execute(
                        "INSERT INTO stock_movements (sku, kind, quantity, order_id) VALUES (?, ?, ?, ?)",
                        (sku, kind, quantity, order_id),
                    )
          - edit:
              path: shop/orders.py
              old: inventory.reserve(db, sku, line.quantity)
              new: inventory.reserve(db, sku, line.quantity, order_id)
          - edit:
              path: shop/orders.py
              old: inventory.take(db, sku, quantity)
              new: inventory.take(db, sku, quantity, order_id)
          - bash: {command: python -m pytest}
          - say: I missed the call in cancel_order.
            needs: ["release() missing 1 required positional argument", "shop/orders.py"]
            edit:
              path: shop/orders.py
              old: inventory.release(db, sku, quantity)
              new: inventory.release(db, sku, quantity, order_id)
          - say: Next, the report and the route.
            read: {path: shop/reports.py}
          - needs: ["CREATE TABLE stock_movements"]
            edit:
              path: shop/reports.py
              old: |
                def revenue_csv(db):
              new: |
                def stock_movements(db, sku):
                    """Why a product's stock changed, oldest first."""
                    rows = db.execute(
                        "SELECT kind, quantity, order_id FROM stock_movements WHERE sku = ? ORDER BY id", (sku,)
                    )
                    return [tuple(row) for row in rows]


                def revenue_csv(db):
          - read: {path: shop/api.py}
          - needs: ["def account_id(self, request):", "catalog.get_product(app.db, sku)"]
            edit:
              path: shop/api.py
              old: |
                @route("POST", "/sessions")
              new: |
                @route("GET", "/products/([^/]+)/movements")
                def list_movements(app, request, sku):
                    app.account_id(request)
                    rows = reports.stock_movements(app.db, catalog.get_product(app.db, sku).sku)
                    return 200, [dict(zip(("kind", "quantity", "orderId"), row, strict=True)) for row in rows]


                @route("POST", "/sessions")
          - edit:
              path: shop/api.py
              old: from shop import accounts, catalog, inventory, orders, payments
              new: from shop import accounts, catalog, inventory, orders, payments, reports
          - bash: {command: cat tests/conftest.py docs/api.md}
          - needs: ["def send(method, path, data=None, token=", '{"MUG-1": 2, "TEA-1": 1}', "buyer@example.com"]
            write:
              path: tests/test_movements.py
              content: |
                from shop import accounts, orders


                def test_movements_tell_the_story_of_a_product(call, db, order, now):
                    orders.cancel_order(db, order.id)
                    assert call("GET", "/products/MUG-1/movements")[0] == 401
                    token = accounts.log_in(db, "buyer@example.com", "a long password", now)
                    assert call("GET", "/products/MUG-1/movements", None, token)[1] == [
                        {"kind": "receive", "quantity": 10, "orderId": None},
                        {"kind": "reserve", "quantity": 2, "orderId": order.id},
                        {"kind": "release", "quantity": 2, "orderId": order.id},
                    ]
          - needs: ["`GET /products/SKU` gives"]
            bash:
              command: >-
                sed -i '/^`GET \/products\/SKU` gives/a\\n`GET /products/SKU/movements` lists why
                its stock changed, oldest first. It needs an account.' docs/api.md
                && python -m pytest
        answer:
          say: >-
            Every change of stock is now logged in stock_movements with its order, by the inventory
            module itself. There is a report, a route for logged-in accounts, a test and a line in
            the API docs. All 60 tests pass.
          needs: ["60 passed"]
        check: python -m pytest -q
