import { lazy, Suspense, useEffect, useRef, useState } from "react";
import { money, track, useJson, usePolling, useSeen } from "./hooks.js";

const Reviews = lazy(() => import("./Reviews.jsx"));
const SLIDES = ["Spring teas are here", "Free delivery over €40", "Gift boxes for two"];
const ORDERS = { name: (a, b) => a.name.localeCompare(b.name), price: (a, b) => a.cents - b.cents };

function Carousel() {
  const [current, setCurrent] = useState(0);
  const next = () => setCurrent((index) => (index + 1) % SLIDES.length);
  useEffect(() => {
    const timer = setInterval(next, 8000);
    return () => clearInterval(timer);
  }, []);
  return (
    <section className="carousel" aria-label="Offers">
      <div className="track" style={{ transform: `translateX(${-100 * current}%)` }}>
        {SLIDES.map((slide) => <h2 key={slide}>{slide}</h2>)}
      </div>
      <button className="next" aria-label="Next offer" onClick={next}>›</button>
    </section>
  );
}

function Card({ product, onAdd }) {
  return (
    <article className="card">
      <img src={product.image} alt={product.name} width="240" height="120" loading="lazy" />
      <h3><a className="stretched" href={`#${product.id}`}>{product.name}</a></h3>
      <p className="price">{money(product.cents)}</p>
      <button className="add" data-product={product.id} disabled={!product.stock} onClick={onAdd}>
        Add to cart<span className="sr-only">: {product.name}</span>
      </button>
    </article>
  );
}

function Cart({ items, open, onClose }) {
  const ref = useRef();
  useEffect(() => {
    if (open) ref.current.showModal();
    else ref.current.close();
    document.body.style.overflow = open ? "hidden" : "";
  }, [open]);
  const total = items.reduce((sum, item) => sum + item.cents, 0);
  return (
    <dialog ref={ref} aria-label="Your cart" onClose={onClose}>
      <h2>Your cart</h2>
      <ul>{items.map((item, index) => <li key={index}>{item.name}</li>)}</ul>
      <p className="total">Total: {money(total)}</p>
      <button id="close-cart" onClick={onClose}>Keep shopping</button>
    </dialog>
  );
}

function Newsletter() {
  const [status, setStatus] = useState("");
  async function submit(event) {
    event.preventDefault();
    const response = await fetch("/api/signup", { method: "POST" });
    setStatus((await response.json()).message);
  }
  return (
    <form className="newsletter" onSubmit={submit}>
      <h2>Get our letter</h2>
      <div className="field">
        <input id="email" type="email" placeholder=" " required />
        <label htmlFor="email">Email address</label>
      </div>
      <button id="join">Join</button>
      <p role="status">{status}</p>
    </form>
  );
}

export default function App() {
  const catalog = useJson("/api/products", null);
  const offers = useJson("/api/offers", { codes: [] });
  const shipping = usePolling("/api/shipping", 700);
  const [cart, setCart] = useState([]);
  const [cartOpen, setCartOpen] = useState(false);
  const [inStock, setInStock] = useState(false);
  const [order, setOrder] = useState("name");
  const [storyRef, storySeen] = useSeen();
  const [reviewsRef, reviewsSeen] = useSeen();
  useEffect(() => void track("view"), []);
  const products = catalog?.items.filter((one) => !inStock || one.stock).sort(ORDERS[order]);
  const hasCode = offers.codes.length > 0;

  return (
    <div className="page">
      <a className="skip" href="#products">Skip to products</a>
      <header>
        <h1>Leaf and Kettle</h1>
        <nav aria-label="Main"><a href="#products">Teas</a><a href="#story">Our story</a></nav>
        <span className="shipping">{shipping?.text}</span>
        <button id="cart" onClick={() => setCartOpen(true)}>Cart ({cart.length})</button>
      </header>
      <main data-has-code={hasCode}>
        <Carousel />
        <div className="filters">
          <label className="check">
            <input type="checkbox" checked={inStock} onChange={(event) => setInStock(event.target.checked)} />
            <span className="box" />In stock only
          </label>
          <select id="order" aria-label="Sort by" value={order} onChange={(event) => setOrder(event.target.value)}>
            <option value="name">Name</option>
            <option value="price">Price</option>
          </select>
        </div>
        <section id="products" className="grid">
          {products?.map((product) => (
            <Card key={product.id} product={product} onAdd={() => setCart([...cart, product])} />
          )) ?? <p>Loading…</p>}
        </section>
        <section id="story" ref={storyRef} className={storySeen ? "story seen" : "story"}>
          <img src="/garden.svg" alt="Our garden" width="320" height="180" loading="lazy" />
          <div>
            <h2>Grown on one hillside</h2>
            <p>We pick in April, dry in the shade and ship within a week.</p>
          </div>
        </section>
        <section ref={reviewsRef} className="reviews">
          <h2>What people say</h2>
          {reviewsSeen && <Suspense fallback={<p>Loading…</p>}><Reviews /></Suspense>}
        </section>
        <Newsletter />
      </main>
      <footer><a href="#returns">Returns</a><a href="#privacy">Privacy</a><span>© Leaf and Kettle</span></footer>
      <Cart items={cart} open={cartOpen} onClose={() => setCartOpen(false)} />
    </div>
  );
}
