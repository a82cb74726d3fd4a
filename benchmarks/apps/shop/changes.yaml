# What both tools do on the page. Each takes a screenshot after loading, and after a step with `pixels`.
steps:
  - {click: ".check", pixels: true}
  - {select: price, into: "#order"}
  - {click: "[data-product=earl-grey]"}
  - {click: "#cart", pixels: true}
  - {click: "#close-cart"}
  - {type: tea@example.com, into: "#email"}
  - {click: "#join", pixels: true}

# A change is a list of [file, old text, new text].
breakages:
  products-api-renames-its-list: [[api/products.json, '"items"', '"results"']]
  slow-api-changes-shape-and-crashes-the-page: [[api/offers.json, '"codes"', '"coupons"']]
  price-field-renamed: [[src/App.jsx, "money(product.cents)", "money(product.price)"]]
  price-wrong-in-second-row: [[api/products.json, "1450", "145"]]
  story-image-moved: [[src/App.jsx, /garden.svg, /images/garden.svg]]
  product-image-missing: [[api/products.json, '820, "stock": 5, "image": "/tea-4.svg"', '820, "stock": 5, "image": "/sencha.svg"']]
  reviews-api-returns-nothing: [[src/Reviews.jsx, "reviews.map(", "reviews.filter((one) => one.approved).map("]]
  reviews-chunk-throws: [[src/Reviews.jsx, "{review.author}</cite>", "{review.user.name}</cite>"]]
  story-never-revealed: [[src/styles.css, ".story.seen", ".story.visible"]]
  stretched-link-covers-add-button: [[src/styles.css, ".add { position: relative; z-index: 1; }", ""]]
  stretched-link-escapes-its-card: [[src/styles.css, ".card { position: relative;", ".card {"]]
  invisible-consent-layer-covers-footer: [[src/App.jsx, "<footer>", '<footer style={{ position: "relative" }}><div style={{ position: "absolute", inset: 0 }} />']]
  overflow-on-wrapper-unsticks-header: [[src/styles.css, ".page { min-height: 100vh;", ".page { overflow-x: hidden; min-height: 100vh;"]]
  scroll-lock-stays-after-dialog: [[src/App.jsx, 'document.body.style.overflow = open ? "hidden" : "";', 'if (open) document.body.style.overflow = "hidden";']]
  cart-total-concatenates: [[src/App.jsx, "sum + item.cents, 0)", "sum + item.price, 0)"]]
  add-to-cart-does-nothing: [[src/App.jsx, "setCart([...cart, product])", "cart.concat(product)"]]
  sort-is-reversed: [[src/App.jsx, "a.cents - b.cents", "b.cents - a.cents"]]
  checkbox-shows-no-tick: [[src/styles.css, "input:checked + .box", "input:checked > .box"]]
  icon-button-loses-its-name: [[src/App.jsx, ' aria-label="Next offer"', ""]]
  label-detached-from-input: [[src/App.jsx, 'htmlFor="email"', 'htmlFor="mail"']]
  brand-colour-drifts: [[src/styles.css, "--brand: #1d6b4f", "--brand: #1d6b7f"]]
  footer-text-invisible: [[src/styles.css, "background: #f2f4f3;", "color: #f2f4f3; background: #f2f4f3;"]]
  grid-loses-a-column: [[src/styles.css, "repeat(4, 1fr)", "repeat(3, 1fr)"]]
  card-borders-vanish: [[src/styles.css, "--line: #d5d9d7", "--border: #d5d9d7"]]
  signup-message-undefined: [[api/signup.json, '"message"', '"detail"']]
  nav-link-points-nowhere: [[src/App.jsx, 'href="#story"', 'href="#stroy"']]

harmless:
  nothing: []
  class-renamed: [[src/App.jsx, 'className="price"', 'className="amount"'], [src/styles.css, ".price", ".amount"]]
  wrapper-added: [[src/App.jsx, "<Carousel />", "<div><Carousel /></div>"], [src/App.jsx, "<Newsletter />", "<div><Newsletter /></div>"]]
  products-api-slower: [[api/products.json, '"delay": 0.2', '"delay": 1.8']]
  api-adds-a-field: [[api/products.json, '"stock"', '"origin": "hill", "stock"']]
  polls-more-often: [[src/App.jsx, '"/api/shipping", 700', '"/api/shipping", 80']]
  analytics-host-is-down: [[src/hooks.js, '"/stats/collect"', '"http://127.0.0.1:9/collect"']]
  warning-logged: [[src/main.jsx, "createRoot(document", 'console.error("Warning: legacy context is deprecated"); createRoot(document']]
  colour-written-as-rgb: [[src/styles.css, "#1d6b4f", "rgb(29 107 79)"]]
  reveal-is-slower: [[src/styles.css, "all 0.6s", "all 1.5s"]]
  empty-toast-container-added: [[src/App.jsx, "<footer>", '<div style={{ position: "fixed", inset: 0, zIndex: 50, pointerEvents: "none" }} /><footer>']]
  checkbox-hidden-another-way: [[src/styles.css, "width: 0; height: 0; opacity: 0;", "width: 1px; height: 1px; clip-path: inset(50%);"]]
  hidden-heading-added: [[src/App.jsx, '<div className="filters">', '<h2 className="sr-only">Filters</h2><div className="filters">']]
