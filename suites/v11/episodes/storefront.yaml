version: 1
description: Work on a web page, in CSS and JavaScript.
episodes:
  - id: overflow-on-phones
    task: >-
      The product page scrolls sideways on a phone. Make the layout responsive, and verify in the
      browser at 390 px that nothing overflows and that the desktop layout keeps three columns.
    repository: ../../../fixtures/repos/storefront
    recording: ../../../fixtures/episodes/overflow-on-phones.json
    attempts:
      - steps:
          - say: I'll see how this project checks its layout.
            read: {path: README.md}
          - needs: ["python tools/measure.py 390"]
            bash: {command: python tools/measure.py 390}
          - say: The header and the product grid both overflow.
            needs: ["input.search", "article.card", "overflows by 378px"]
            read: {path: styles/site.css}
          - say: The grid is fixed at three columns of at least 240px. It should fit what it can.
            edit:
              path: styles/site.css
              old: "grid-template-columns: repeat(3, minmax(240px, 1fr));"
              new: "grid-template-columns: repeat(auto-fill, minmax(240px, 1fr));"
          - bash: {command: python tools/measure.py 390}
          - say: Only the header is left, since the search field cannot shrink.
            needs: ["overflows by 27px", "FAIL: 2 elements"]
            edit:
              path: styles/site.css
              old: "  min-width: 220px;"
              new: "  min-width: 100px;"
          - edit:
              path: styles/site.css
              old: |
                .site-header {
                  display: flex;
              new: |
                .site-header {
                  display: flex;
                  flex-wrap: wrap;
          - bash: {command: python tools/measure.py 390 1440}
        answer:
          say: >-
            The grid now fits as many columns as there is room for, and the header wraps. Nothing
            overflows at 390 px, and at 1440 px the third card still starts at x=709.
          needs: ["PASS: 0 elements overflow at 390px", "PASS: 0 elements overflow at 1440px", "x=709"]
        check: python tools/measure.py 360 390 768 1440

  - id: basket-count-after-reload
    task: >-
      Bug: after a reload the basket link shows "02" instead of 2, and adding one more mug jumps
      to 21.
    repository: ../../../fixtures/repos/storefront
    recording: ../../../fixtures/episodes/basket-count-after-reload.json
    attempts:
      - steps:
          - say: That smells of string concatenation. I'll find where the count comes from.
            grep: {pattern: "basket-count|itemCount"}
          - needs: ["src/basket.js"]
            read: {path: src/basket.js}
          - say: Both symptoms follow if quantity is a string. I'll check what a reload restores.
            needs: ["count + line.quantity", "existing.quantity + quantity"]
            read: {path: src/page.js}
          - needs: ['from "./storage.js"']
            read: {path: src/storage.js}
          - say: loadBasket converts the price but not the quantity. A failing test first.
            needs: ["price: Number(price), quantity }"]
            read: {path: test/storage.test.js}
          - needs: ["function fakeStorage(", "const mug ="]
            edit:
              path: test/storage.test.js
              old: |
                test("nothing saved, or nonsense, is an empty basket", () => {
              new: |
                test("a basket is the same after a reload", () => {
                  const storage = fakeStorage();
                  saveBasket(storage, addItem([], mug, 2));
                  assert.deepEqual(loadBasket(storage), [{ ...mug, quantity: 2 }]);
                });

                test("nothing saved, or nonsense, is an empty basket", () => {
          - bash: {command: node --test}
          - say: It fails for the right reason.
            needs: ["a basket is the same after a reload", "quantity: '2'"]
            edit:
              path: src/storage.js
              old: "price: Number(price), quantity };"
              new: "price: Number(price), quantity: Number(quantity) };"
          - bash: {command: node --test}
        answer:
          say: >-
            loadBasket gave quantities back as strings, so additions joined them. It now converts
            them, a new test covers the round trip, and all 10 tests pass.
          needs: ["# pass 10", "# fail 0"]
        check: node --test
