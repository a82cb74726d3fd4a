// Where an element lies and what cuts it. Rectangles are {left, top, right, bottom} on the screen.

const EVERYWHERE = { left: -Infinity, top: -Infinity, right: Infinity, bottom: Infinity };
const BY_TEXT = "text=";
const MAX_TEXT = 10000;
const PLAIN_NAME = /^[A-Za-z][\w-]{0,39}$/;

const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;
const isEmpty = (rect) => rect.right <= rect.left || rect.bottom <= rect.top;
const collapseSpaces = (text) => text.replaceAll("\u00ad", "").replace(/\s+/g, " ").trim();
const ownText = (element) =>
  [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());

const combine = (first, last) => (one, other) => ({
  left: first(one.left, other.left),
  top: first(one.top, other.top),
  right: last(one.right, other.right),
  bottom: last(one.bottom, other.bottom),
});
const intersection = combine(Math.max, Math.min);
const union = combine(Math.min, Math.max);

const areaOf = (rect) => (isEmpty(rect) ? 0 : (rect.right - rect.left) * (rect.bottom - rect.top));
const screenRect = () => ({ left: 0, top: 0, right: innerWidth, bottom: innerHeight });
const isCut = (overflow) => ["hidden", "clip"].includes(overflow);

function* selfAndAncestors(element) {
  for (let at = element; at; at = parentOf(at)) yield at;
}

const holds = (outer, inner) => selfAndAncestors(inner).some((one) => one === outer);
const textOf = (element) => collapseSpaces(shownText(element));
const isComposed = (element) => element.shadowRoot || element.localName === "slot" || element.querySelector("slot");

const isBoxless = (element) => getComputedStyle(element).display === "contents";
const isOnTop = (element) => element.matches(":modal, :popover-open");

function childNodesOf(element) {
  const slotted = element.assignedNodes?.({ flatten: true });
  return [...(slotted ?? (element.shadowRoot ?? element).childNodes)];
}

function rectOfContent(node) {
  const range = document.createRange();
  range.selectNodeContents(node);
  return range.getBoundingClientRect();
}

// Its box. With `display: contents` that is the one around its content, and a straight line has its stroke.
function rectOf(element) {
  const rect = element.getBoundingClientRect();
  if (!isEmpty(rect)) return rect;
  if (element instanceof SVGGeometryElement && (rect.width || rect.height)) {
    const { stroke, strokeWidth } = getComputedStyle(element);
    const half = stroke === "none" ? 0 : parseFloat(strokeWidth) / 2;
    return new DOMRect(rect.x - half, rect.y - half, rect.width + 2 * half, rect.height + 2 * half);
  }
  if (!isBoxless(element)) return rect;
  const parts = childNodesOf(element).map((node) => (node instanceof Element ? rectOf(node) : rectOfContent(node)));
  const filled = parts.filter((part) => !isEmpty(part));
  if (!filled.length) return rect;
  const { left, top, right, bottom } = filled.reduce(union);
  return new DOMRect(left, top, right - left, bottom - top);
}

// Whether its style lets it be seen. `checkVisibility` denies that without a box, and it lets the
// opacity around a dialog or popover count, which is not applied to those.
function isStyledToShow(element) {
  if (element.checkVisibility({ opacityProperty: true, visibilityProperty: true })) return true;
  if (getComputedStyle(element).visibility !== "visible") return false;
  const boxes = [...selfAndAncestors(element)].filter((one) => !isBoxless(one));
  if (!boxes[0]?.checkVisibility()) return false;
  const applied = boxes.slice(0, boxes.findIndex(isOnTop) + 1 || undefined);
  return applied.every((one) => getComputedStyle(one).opacity !== "0");
}

const isLaidOut = (element) =>
  element.checkVisibility() || (ownText(element).length > 0 && isBoxless(element) && !isEmpty(rectOf(element)));

// `innerText` leaves out a shadow root, and what is put into a slot.
function shownText(element) {
  if (!isComposed(element)) return element.innerText ?? element.textContent;
  const parts = childNodesOf(element).map((node) => {
    if (!(node instanceof Element)) return node.nodeType === Node.TEXT_NODE ? node.data : "";
    const { display } = getComputedStyle(node);
    if (display !== "contents" && !node.checkVisibility({ visibilityProperty: true })) return "";
    return /^(inline|contents)/.test(display) && node.localName !== "br" ? shownText(node) : ` ${shownText(node)} `;
  });
  return parts.join("");
}

// The element whose `overflow` is that of the viewport.
function overflowOwner() {
  const root = document.documentElement;
  return getComputedStyle(root).overflow === "visible" ? (document.body ?? root) : root;
}

// What scrolling the page can bring onto the screen.
function pageRoom() {
  const { overflowX, overflowY } = getComputedStyle(overflowOwner());
  const room = { ...EVERYWHERE, top: -scrollY, left: -scrollX };
  if (getComputedStyle(document.documentElement).direction === "rtl") room.left = -Infinity;
  if (window.frameElement?.scrolling === "no") return screenRect();
  if (isCut(overflowX)) Object.assign(room, { left: 0, right: innerWidth });
  if (isCut(overflowY)) Object.assign(room, { top: 0, bottom: innerHeight });
  return room;
}

function onPage({ left, top, right, bottom }) {
  const round = (number) => Math.round(number * 100) / 100;
  return {
    x: round(left + scrollX),
    y: round(top + scrollY),
    width: round(right - left),
    height: round(bottom - top),
  };
}

// The parts of a CSS value between separators, leaving `calc(1px + 2%)` whole.
const words = (text) => text.match(/[\w-]+\((?:[^()]|\([^()]*\))*\)|[^\s,]+/g) ?? [];

// A computed length in pixels, with 100% as `whole`. NaN for a keyword, or what cannot be summed.
function length(text, whole, zoom) {
  try {
    const [pixels, percent] = CSSNumericValue.parse(text).toSum("px", "percent").values;
    return pixels.value * zoom + (percent.value * whole) / 100;
  } catch {
    return NaN;
  }
}

// The bounds of a `clip-path` of a basic shape, from the top left of a box. NaN is an open side.
function shapeBounds(clipPath, across, down) {
  const [, shape, inside] = clipPath.match(/^(inset|circle|ellipse|polygon)\((.*)\)/) ?? [];
  if (shape === "inset") {
    const [top, right = top, bottom = top, left = right] = words(inside.split(" round ")[0]);
    return [across(left), down(top), across("100%") - across(right), down("100%") - down(bottom)];
  }
  if (shape === "polygon") {
    const numbers = words(inside.replace(/^(nonzero|evenodd|round)[^,]*,/, ""));
    const xs = numbers.filter((_, at) => at % 2 === 0).map(across);
    const ys = numbers.filter((_, at) => at % 2 === 1).map(down);
    return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  }
  const vanishes = shape && words(inside.split(/\bat /)[0]).some((radius) => across(radius) === 0);
  return vanishes ? [0, 0, 0, 0] : [NaN, NaN, NaN, NaN];
}

// Where an element and all inside it may paint, by `clip-path`, `clip`, `contain` and `filter`.
function paintArea(element) {
  const { clipPath, clip, position, contain, filter, display } = getComputedStyle(element);
  if (display === "contents") return EVERYWHERE;
  const areas = filter.includes("opacity(0)") ? [[0, 0, 0, 0]] : [];
  const clips = clip !== "auto" && ["absolute", "fixed"].includes(position);
  const contains = /paint|content|strict/.test(contain) && display !== "inline";
  if (!(areas.length || clips || contains || clipPath !== "none")) return EVERYWHERE;

  const rect = element.getBoundingClientRect();
  const across = (text) => length(text, rect.width, rect.width / element.offsetWidth || 1);
  const down = (text) => length(text, rect.height, rect.height / element.offsetHeight || 1);
  areas.push(shapeBounds(clipPath, across, down));
  if (contains) areas.push([0, 0, rect.width, rect.height]);
  if (clips) {
    const [top, right, bottom, left] = words(clip.slice("rect(".length, -1));
    areas.push([across(left), down(top), across(right), down(bottom)]);
  }
  const known = (side, open) => (Number.isNaN(side) ? open : side);
  return areas
    .map(([left, top, right, bottom]) => ({
      left: known(rect.left + left, -Infinity),
      top: known(rect.top + top, -Infinity),
      right: known(rect.left + right, Infinity),
      bottom: known(rect.top + bottom, Infinity),
    }))
    .reduce(intersection);
}

// One look at the page. What it works out is kept, since ancestors are asked about again and again.
class Survey {
  roots = [document];
  elements = [];
  #uses = new Map();
  #clips = new Map();
  #paintAreas = new Map();
  #paths = new Map();
  #texts;

  // Without `whole`, it can only measure the elements that it is given.
  constructor(whole = true) {
    const walk = (root) => {
      for (const element of root.querySelectorAll("*")) {
        this.elements.push(element);
        for (const name of this.#names(element)) {
          this.#uses.set(name, (this.#uses.get(name) ?? 0) + 1);
        }
        if (element.shadowRoot) {
          this.roots.push(element.shadowRoot);
          walk(element.shadowRoot);
        }
      }
    };
    if (whole) walk(document);
  }

  // `A >>> B` is B in the shadow root of A, and `text=T` is the innermost elements with that text.
  select(selector) {
    if (selector.startsWith(BY_TEXT)) return this.#withText(collapseSpaces(selector.slice(BY_TEXT.length)));
    try {
      let roots = this.roots;
      let found = [];
      for (const part of selector.split(">>>")) {
        found = roots.flatMap((root) => [...root.querySelectorAll(part)]);
        roots = found.map((one) => one.shadowRoot).filter(Boolean);
      }
      return found;
    } catch {
      throw `${JSON.stringify(selector)} is not a valid CSS selector`;
    }
  }

  #withText(text) {
    this.#texts ??= Map.groupBy(
      this.elements.filter((one) => one.textContent.length < MAX_TEXT && isLaidOut(one)),
      textOf,
    );
    const all = this.#texts.get(text) ?? [];
    return all.filter((one, at) => !(all[at + 1] && holds(one, all[at + 1])));
  }

  // A selector that matches this element alone.
  path(element) {
    if (!this.#paths.has(element)) {
      const unique = this.#names(element).find((name) => this.#uses.get(name) === 1);
      const { parentElement: parent, parentNode: { host } } = element;
      const tag = CSS.escape(element.localName);
      if (unique || !(parent || host) || element === document.body) {
        this.#paths.set(element, unique ?? tag);
      } else {
        let place = 1;
        for (let at = element; (at = at.previousElementSibling); ) place++;
        const above = parent ? this.path(parent) : `${this.path(host)} >>> :host`;
        this.#paths.set(element, `${above} > ${tag}:nth-child(${place})`);
      }
    }
    return this.#paths.get(element);
  }

  // `shown` is what its ancestors leave in view now, and `reachable` what scrolling them could show.
  // `usable` is the part of that which the page, too, can scroll to.
  clipAround(element) {
    const { position } = getComputedStyle(element);
    // No scrolling brings a closed drawer into view. With an offset parent, it does scroll along.
    if (position === "fixed" && !element.offsetParent) {
      return { shown: EVERYWHERE, reachable: screenRect(), usable: screenRect() };
    }
    const floats = position === "fixed" || isOnTop(element);
    let holder = floats ? null : parentOf(element);
    while (position === "absolute" && holder && !this.#holdsAbsolute(holder)) {
      holder = parentOf(holder);
    }
    if (holder) return this.clipInside(holder);
    return { shown: EVERYWHERE, reachable: EVERYWHERE, usable: pageRoom() };
  }

  clipInside(element) {
    if (!this.#clips.has(element)) {
      const clip = { ...this.clipAround(element) };
      const style = getComputedStyle(element);
      const isPage = element === document.documentElement || element === document.body;
      const clipsItself = !isPage || (element === document.body && element !== overflowOwner());
      if (clipsItself && !["inline", "contents"].includes(style.display)) {
        const rect = element.getBoundingClientRect();
        const axes = [
          [style.overflowX, "left", "right"],
          [style.overflowY, "top", "bottom"],
        ];
        for (const [overflow, start, end] of axes.filter(([value]) => value !== "visible")) {
          const limit = { ...EVERYWHERE, [start]: rect[start], [end]: rect[end] };
          const inside = (room) =>
            !isCut(overflow) && !isEmpty(intersection(room, rect))
              ? { ...room, [start]: -Infinity, [end]: Infinity }
              : intersection(room, limit);
          clip.usable = inside(clip.usable);
          if (isPage) continue;
          clip.shown = intersection(clip.shown, limit);
          clip.reachable = inside(clip.reachable);
        }
      }
      this.#clips.set(element, clip);
    }
    return this.#clips.get(element);
  }

  // The part of an element that a user can get to see.
  usablePart(element) {
    const limits = [this.clipAround(element).usable, this.#painted(element).own];
    return limits.reduce(intersection, rectOf(element));
  }

  // The part that is on the screen now.
  partOnScreen(element) {
    const limits = [this.clipAround(element).shown, screenRect()];
    return limits.reduce(intersection, this.usablePart(element));
  }

  isVisible(element) {
    if (!isBoxless(element)) return isStyledToShow(element) && !isEmpty(this.usablePart(element));
    const showsText = (node) =>
      isStyledToShow(element) && !isEmpty(intersection(rectOfContent(node), this.usablePart(element)));
    return childNodesOf(element).some((node) => (node instanceof Element ? this.isVisible(node) : showsText(node)));
  }

  // Unlike `overflow`, these cut fixed and absolute descendants too. What a box can scroll into
  // view counts as painted, as long as the box itself is.
  #painted(element) {
    if (!this.#paintAreas.has(element)) {
      const parent = parentOf(element);
      const around = parent && !isOnTop(element) ? this.#painted(parent).inside : EVERYWHERE;
      const own = intersection(around, paintArea(element));
      const reveals =
        /auto|scroll/.test(getComputedStyle(element).overflow) &&
        !isEmpty(intersection(own, element.getBoundingClientRect()));
      this.#paintAreas.set(element, { own, inside: reveals ? EVERYWHERE : own });
    }
    return this.#paintAreas.get(element);
  }

  #holdsAbsolute(element) {
    const { position, transform } = getComputedStyle(element);
    return position !== "static" || transform !== "none";
  }

  #names(element) {
    const [id, testId] = ["id", "data-testid"].map((name) => element.getAttribute(name) ?? "");
    return [
      ...(PLAIN_NAME.test(id) ? [`#${id}`] : []),
      ...(PLAIN_NAME.test(testId) ? [`[data-testid="${testId}"]`] : []),
    ];
  }
}

// The lines of an element's own text, less what a font adds above and below its letters.
function textLines(element) {
  const style = getComputedStyle(element);
  const undrawn = "textarea, option, details:not([open])";
  if (element.matches(undrawn) || style.contentVisibility === "hidden") return [];
  const size = parseFloat(style.fontSize);
  const range = document.createRange();
  return ownText(element).flatMap((node) => {
    range.setStart(node, node.data.length - node.data.trimStart().length);
    range.setEnd(node, node.data.trimEnd().length);
    return [...range.getClientRects()]
      .filter((line) => !isEmpty(line))
      .map(({ left, top, right, bottom, height }) => {
        const spare = Math.max(height - size * 0.8, 0) / 2;
        return { left, right, top: top + spare, bottom: bottom - spare };
      });
  });
}

// How much of a text is cut off. One that is wholly hidden, as in a closed panel, is not cut.
function cutOff(text, room) {
  const left = intersection(text, room);
  if (left.right - left.left <= 1 || left.bottom - left.top <= 1) return 0;
  const cut = Math.max(
    ...["left", "top", "right", "bottom"].map((side) => Math.abs(text[side] - left[side])),
  );
  return cut > 1 ? Math.round(cut) : 0;
}
