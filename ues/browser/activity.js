// Knows what a page still has to do: timers, replies, changes and animations. settling.py asks it.
// It runs among the page's own scripts, so it only decides when to measure, and measures nothing.
(late, holding) => {
  const KEY = Symbol.for("ues.activity");
  if (globalThis[KEY]) return globalThis[KEY];

  // Longer timers are a toast that goes or a slide that turns, and not work that the page owes.
  const LOAD_HORIZON_MS = 2000;
  const INPUT_HORIZON_MS = 999;
  const LONG_MS = 1000;
  const BUSY_WORDS = /^\s*(loading|please wait)\b.{0,30}$/is;
  const { setTimeout: later, clearTimeout: cancel } = globalThis;

  let horizon = LOAD_HORIZON_MS;
  // What ran before a late start is unknown.
  let asynchronous = late && document.scripts.length > 0;
  let watchesScroll = asynchronous;
  let live = false;
  let moved = false;
  let updates = 0;
  let wasScanned = false;
  const timers = new Map();
  const firings = new Map();
  const repeating = new Set();
  const replies = new Set();
  const touched = new Set();
  const signatures = new WeakMap();
  const stopped = new Set();
  const unskipped = new Map();

  function wrap(owner, name, before) {
    if (typeof owner?.[name] !== "function") return;
    owner[name] = new Proxy(owner[name], {
      apply: (native, self, values) => (before(self, values), Reflect.apply(native, self, values)),
      construct(native, values, target) {
        const made = Reflect.construct(native, values, target);
        before(made, values);
        return made;
      },
    });
  }

  function trackTimers(name, repeats) {
    globalThis[name] = new Proxy(globalThis[name], {
      apply(native, _, [callback, delay, ...values]) {
        asynchronous = true;
        if (typeof callback !== "function") return native(callback, delay, ...values);
        const ms = Number(delay) || 0;
        const key = `${ms} ${Function.prototype.toString.call(callback).slice(0, 200)}`;
        const fired = firings.get(key) ?? 0;
        if (fired >= 2 && fired * Math.max(ms, 50) > LONG_MS) repeating.add(key);
        const timer = { awaited: ms <= horizon && !repeating.has(key), due: null };
        const run = () => {
          if (!repeats) timers.delete(id);
          Object.assign(timer, { awaited: false, due: null });
          firings.set(key, (firings.get(key) ?? 0) + 1);
          callback.apply(globalThis, values);
        };
        const isHeld = () => holding && !timer.awaited && ms >= LONG_MS;
        const id = native(() => (isHeld() ? (timer.due = run) : run()), delay);
        timers.set(id, timer);
        return id;
      },
    });
  }

  function expectReply(source, longestMs) {
    asynchronous = true;
    const done = () => (replies.delete(done), cancel(limit));
    const limit = later(done, longestMs);
    replies.add(done);
    for (const type of ["message", "error"]) source.addEventListener(type, done, { once: true });
  }

  const noteAsynchronous = () => (asynchronous = true);
  const noteMove = () => (moved = true);
  const noteInput = () => ((horizon = INPUT_HORIZON_MS), firings.clear());
  const { addEventListener: listen } = globalThis;
  // `document.open()` removes listeners, so this is called again at each look.
  function listenToPage() {
    listen("scroll", noteMove, { capture: true, passive: true });
    for (const type of ["pointermove", "pointerdown", "keydown", "input"]) {
      listen(type, noteInput, { capture: true, passive: true });
    }
  }

  trackTimers("setTimeout", false);
  trackTimers("setInterval", true);
  for (const name of ["clearTimeout", "clearInterval"]) {
    wrap(globalThis, name, (_, [id]) => timers.delete(Number(id)));
  }
  const starters = "fetch XMLHttpRequest requestAnimationFrame requestIdleCallback ResizeObserver";
  for (const name of [...starters.split(" "), "MessageChannel", "postMessage", "FileReader"]) {
    wrap(globalThis, name, noteAsynchronous);
  }
  wrap(globalThis.IDBFactory?.prototype, "open", noteAsynchronous);
  wrap(globalThis.Scheduler?.prototype, "postTask", noteAsynchronous);
  wrap(Document.prototype, "startViewTransition", noteAsynchronous);
  wrap(globalThis, "IntersectionObserver", () => (asynchronous = watchesScroll = true));
  wrap(EventTarget.prototype, "addEventListener", (_, [type]) => {
    if (type === "scroll" || type === "scrollend") asynchronous = watchesScroll = true;
  });
  wrap(globalThis, "Worker", (worker) => expectReply(worker, LOAD_HORIZON_MS));
  wrap(Worker.prototype, "postMessage", (worker) => expectReply(worker, LOAD_HORIZON_MS));
  for (const name of ["WebSocket", "EventSource"]) {
    wrap(globalThis, name, (stream) => ((live = true), expectReply(stream, LONG_MS)));
  }
  listenToPage();

  const observer = new MutationObserver((records) => {
    if (records.some(({ type }) => type !== "attributes")) updates++;
    for (const { target, type } of records) {
      touched.add(type === "characterData" ? (target.parentNode ?? target) : target);
    }
  });

  const nameOf = (node) =>
    /^[\w-]{1,40}$/.test(node.id ?? "") ? `#${node.id}` : `<${(node.localName ?? "page").slice(0, 40)}>`;

  function isMasked(node, masks) {
    for (let at = node; at; at = at.parentNode ?? at.host) {
      try {
        if (masks.some((mask) => at.matches?.(mask))) return true;
      } catch {
        return false; // one of Playwright's own kinds of selector
      }
    }
    return false;
  }

  // The name of an element whose words changed. A poll that writes the same ones again is no change.
  function changedContent(masks) {
    let changed = null;
    for (const node of touched) {
      if (!node.isConnected || isMasked(node, masks)) continue;
      const words = (node.textContent ?? "").replace(/[^\p{L}\p{N}]+/gu, "");
      const look = [...(node.attributes ?? [])].map(({ value }) => value).join();
      const before = signatures.get(node);
      const content = `${node.childElementCount} ${words}`;
      if (before && before.content !== content) changed = nameOf(node);
      else if (before?.look !== look) moved = true;
      signatures.set(node, { content, look });
    }
    touched.clear();
    return changed;
  }

  // As for Playwright's screenshots: one that ends is ended, and an endless one is taken off.
  function endAnimations(roots) {
    for (const animation of roots.flatMap((root) => root.getAnimations())) {
      if (!animation.effect || !animation.playbackRate || animation.playState === "finished") continue;
      if (Number.isFinite(animation.effect.getComputedTiming().endTime)) {
        animation.finish();
        moved = true;
      } else {
        animation.cancel();
        stopped.add(animation);
      }
    }
  }

  const isSkippable = (element) =>
    element.firstElementChild && getComputedStyle(element).contentVisibility === "auto";

  // Off the screen, such a box has no size, no roles and no pixels, though a user who scrolls sees all.
  function renderSkipped(element) {
    if (unskipped.has(element)) return;
    const { contain } = getComputedStyle(element);
    const { style } = element;
    unskipped.set(element, { contentVisibility: style.contentVisibility, contain: style.contain });
    Object.assign(style, { contentVisibility: "visible", contain: contain === "none" ? "content" : contain });
    moved = true;
  }

  function saysItIsLoading(roots) {
    const isShown = (element) => element?.checkVisibility({ opacityProperty: true, visibilityProperty: true });
    return roots.some((root) => {
      if ([...root.querySelectorAll("[aria-busy=true]")].some(isShown)) return true;
      const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
      for (let text; (text = texts.nextNode()); ) {
        if (BUSY_WORDS.test(text.data) && isShown(text.parentElement)) return true;
      }
      return false;
    });
  }

  function hold(on) {
    holding = on;
    if (on) return;
    for (const [id, timer] of timers) if (timer.due) later(() => timers.has(id) && timer.due?.());
  }

  function look({ masks, holdTimers }) {
    listenToPage();
    hold(holdTimers);
    document.documentElement?.getBoundingClientRect(); // layout is what starts a font loading
    const roots = [document];
    const images = [];
    const skippable = [];
    const isNew = !wasScanned || updates > 0;
    wasScanned = document.readyState === "complete";
    let lazy = watchesScroll || Boolean(globalThis.onscroll || document.onscroll);
    for (const root of roots) {
      observer.observe(root, { childList: true, subtree: true, attributes: true, characterData: true });
      images.push(...root.querySelectorAll("img"));
      lazy ||= Boolean(root.querySelector("[loading=lazy], [onscroll]"));
      const elements = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
      for (let element; (element = elements.nextNode()); ) {
        if (element.shadowRoot) roots.push(element.shadowRoot);
        if (isNew && isSkippable(element)) skippable.push(element);
      }
    }
    asynchronous ||= lazy || Boolean(document.querySelector("script[type=module]"));
    skippable.forEach(renderSkipped);
    endAnimations(roots);
    const changed = changedContent(masks);
    const caret = roots.some((root) => root.activeElement?.matches(":read-write, input, textarea"));
    const state = {
      asynchronous,
      lazy,
      live,
      changed,
      moved,
      updates,
      owes: replies.size > 0 || [...timers.values()].some(({ awaited }) => awaited),
      hasTimers: timers.size > 0,
      saysLoading: asynchronous && saysItIsLoading(roots),
      images: images.filter((one) => !one.complete && one.loading !== "lazy").map((one) => one.src),
      fonts: document.fonts.status === "loading",
      loaded: document.readyState === "complete",
      plain: !caret && devicePixelRatio === 1,
    };
    moved = false;
    updates = 0;
    return state;
  }

  // Gives a caller's page back as it was.
  function resume() {
    hold(false);
    observer.disconnect();
    touched.clear();
    for (const animation of stopped) if (animation.effect.target?.isConnected) animation.play();
    stopped.clear();
    for (const [element, style] of unskipped) Object.assign(element.style, style);
    unskipped.clear();
    wasScanned = false;
  }

  Object.defineProperty(globalThis, KEY, { value: { look, resume } });
  return globalThis[KEY];
}
