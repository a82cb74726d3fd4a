// Whether a user can see and use an element: what covers it, what clips it, what stands in for it.

const CLICKED_ROLES = "button link checkbox radio switch tab option menuitem combobox textbox slider";
const CLICKED = [
  "a[href], button, input, select, textarea, summary, [onclick], [contenteditable=true]",
  ...CLICKED_ROLES.split(" ").map((role) => `[role=${role}]`),
].join(", ");
const PICTURES = "img, video, canvas, svg, picture, [role=img]";
const SLIVER = 8;
const GRID = [0.1, 0.3, 0.5, 0.7, 0.9];

const isScrolled = (one) => one.scrollHeight > one.clientHeight || one.scrollWidth > one.clientWidth;
const within = ({ left, top, right, bottom }, [x, y]) =>
  x >= left && x <= right && y >= top && y <= bottom;

// Returns what puts these elements back where they are scrolled to now.
function scrollKeeper(elements) {
  const places = elements.filter(isScrolled).map((one) => [one, one.scrollLeft, one.scrollTop]);
  return () => {
    for (const [one, left, top] of places) one.scrollTo({ left, top, behavior: "instant" });
  };
}

function alphaOf(colour) {
  const [, alpha = 1] = colour.match(/(?:^rgba\(.*,|\/) *([\d.e-]+)\)$/) ?? [];
  return Number(alpha);
}

class Reach {
  #survey;
  #passive;

  constructor(survey) {
    this.#survey = survey;
  }

  // A hit test skips what has `pointer-events: none`, though it may hide an element or be one.
  during(work) {
    const { elements, roots } = this.#survey;
    this.#passive = new Set(elements.filter((one) => getComputedStyle(one).pointerEvents === "none"));
    if (!this.#passive.size) return work();
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("*:not(#a#a#a) { pointer-events: auto !important }");
    for (const root of roots) root.adoptedStyleSheets.push(sheet);
    try {
      return work();
    } finally {
      for (const root of roots) root.adoptedStyleSheets.pop();
    }
  }

  // What is drawn in place of a styled checkbox, radio button or file input.
  standIn(element) {
    if (!element.matches("input:is([type=checkbox], [type=radio], [type=file], [type=range]), select")) {
      return null;
    }
    const isVisible = (one) => this.#survey.isVisible(one);
    const { width, height } = element.getBoundingClientRect();
    const isTiny = Math.min(width, height) <= 2;
    if (isVisible(element) && !isTiny) return null;
    const isRendered = element.checkVisibility({ visibilityProperty: true });
    const draws = (label) =>
      [...label.children].some((child) => child !== element && isVisible(child)) ||
      ["::before", "::after"].some((part) => getComputedStyle(label, part).content !== "none");
    const label = [...element.labels].find((one) => isVisible(one) && (isRendered || draws(one)));
    // A transparent input that lies over its own drawing takes the click itself.
    const parent = parentOf(element);
    const rect = element.getBoundingClientRect();
    const liesOver = (one) =>
      one !== element && isVisible(one) && !isEmpty(intersection(one.getBoundingClientRect(), rect));
    const fillsDrawnParent = () =>
      getComputedStyle(element).position === "absolute" &&
      isVisible(parent) &&
      (ownText(parent).length || paints(parent)) &&
      areaOf(intersection(rect, rectOf(parent))) > areaOf(rectOf(parent)) / 2;
    return label ?? (isRendered && !isTiny && ([...parent.children].some(liesOver) || fillsDrawnParent()) ? element : null);
  }

  // What shows of a wrapper that has no size, as one around floats or a fixed bar.
  overflowOf(element) {
    if (!element.checkVisibility() || !isEmpty(rectOf(element))) return null;
    const shows = (one) => {
      if (!ownText(one).length && !one.matches(CLICKED) && !paints(one)) return false;
      const { left, top, right, bottom } = this.#survey.usablePart(one);
      return Math.min(right - left, bottom - top) > 1 && this.#survey.isVisible(one);
    };
    const firstIn = (parent) => {
      for (const child of childNodesOf(parent).filter((node) => node instanceof Element)) {
        const found = shows(child) ? child : firstIn(child);
        if (found) return found;
      }
      return null;
    };
    return firstIn(element);
  }

  // Why an element that is styled to be seen is not, if its place is the cause.
  whyHidden(element) {
    return isStyledToShow(element) && !isEmpty(element.getBoundingClientRect()) ? this.#clipped(element) : null;
  }

  // `spot` narrows the test to a part of the element, from its top left.
  obstacle(element, spot = null) {
    const needsClicks = Boolean(spot) || element.matches(`${CLICKED}, label`);
    if (!spot && this.#isMostlyCut(element)) return this.#clipped(element);
    let found = this.#testOnScreen(element, needsClicks, spot);
    if (found === null) return null;
    // A bar that is fixed to the screen covers only what cannot be scrolled out from under it.
    const restore = scrollKeeper([...selfAndAncestors(element)]);
    try {
      for (const block of ["center", "end", "start"]) {
        this.#scrollTo(element, block);
        const here = this.#testOnScreen(element, needsClicks, spot, new Survey(false));
        if (here === null) return null;
        found ??= here;
      }
    } finally {
      restore();
    }
    return found ?? (spot ? null : { kind: "off-screen" });
  }

  // Only boxes that a user can scroll are moved.
  #scrollTo(element, block) {
    const share = { start: 0, center: 0.5, end: 1 }[block];
    for (const box of selfAndAncestors(parentOf(element))) {
      const isRoot = box === document.documentElement;
      if (!isRoot && (box === overflowOwner() || !isScrolled(box))) continue;
      const { overflowX, overflowY } = getComputedStyle(isRoot ? overflowOwner() : box);
      const view = isRoot ? new DOMRect(0, 0, innerWidth, innerHeight) : box.getBoundingClientRect();
      const { x, y, width, height } = rectOf(element);
      const left = isCut(overflowX) ? 0 : x + width / 2 - (view.x + view.width / 2);
      const top = isCut(overflowY) ? 0 : y + height * share - (view.y + view.height * share);
      (isRoot ? window : box).scrollBy({ left, top, behavior: "instant" });
    }
  }

  #isMostlyCut(element) {
    const whole = rectOf(element);
    const part = this.#survey.usablePart(element);
    const [across, down] = [part.right - part.left, part.bottom - part.top];
    const isSliver = (seen, size) => seen < SLIVER && size > 2 * seen;
    if (isSliver(across, whole.width) || isSliver(down, whole.height)) return true;
    // A link whose long text ends in an ellipsis is cut on purpose.
    const isControl = element.matches(CLICKED);
    const flows = getComputedStyle(element).display === "inline";
    return isControl && (down < whole.height / 2 || (!flows && across < whole.width / 2));
  }

  #clipped(element) {
    const rect = rectOf(element);
    const cuts = (room) => areaOf(intersection(rect, room)) < areaOf(rect) / 2;
    const by = selfAndAncestors(element).find((one) => {
      if (one.matches("html, body")) return false;
      const clips = one !== element && /hidden|clip/.test(getComputedStyle(one).overflow);
      return cuts(paintArea(one)) || (clips && cuts(one.getBoundingClientRect()));
    });
    return by ? this.#blame("clipped", by) : { kind: "off-screen" };
  }

  #blame(kind, by) {
    const classes = [...by.classList].filter((name) => PLAIN_NAME.test(name)).slice(0, 2);
    const path = this.#survey.path(by);
    const name = path.includes(">") && classes.length ? [by.localName, ...classes].join(".") : path;
    return { kind, by: name.slice(-180), box: onPage(by.getBoundingClientRect()) };
  }

  // Null if it is clear, and undefined if none of it is on the screen.
  #testOnScreen(element, needsClicks, spot, survey = this.#survey) {
    let part = survey.partOnScreen(element);
    const { x, y } = element.getBoundingClientRect();
    if (spot) part = intersection(part, new DOMRect(x + spot.x, y + spot.y, spot.width, spot.height));
    const lines = [...element.getClientRects()].map((line) => intersection(line, part));
    const { left, top, right, bottom } = lines.find((line) => !isEmpty(line)) ?? part;
    if (isEmpty({ left, top, right, bottom })) return undefined;
    const test = (across, down) =>
      this.#testPoint(element, [left + (right - left) * across, top + (bottom - top) * down], needsClicks);
    // Whatever covers more than half of a box covers its middle.
    if (test(0.5, 0.5) === null) return spot ? null : this.#coverOfText(element, part);
    const tests = GRID.flatMap((across) => GRID.map((down) => test(across, down)));
    const hits = tests.filter((one) => one !== undefined);
    const blocked = hits.filter(Boolean);
    if (blocked.length && blocked.length * 2 >= hits.length) return blocked[blocked.length >> 1];
    const hasShape = (one) => getComputedStyle(one).clipPath !== "none";
    const shaped = !hits.length && selfAndAncestors(element).find(hasShape);
    const mayFaceAway = (one) => getComputedStyle(one).backfaceVisibility === "hidden";
    if (!shaped && !hits.length && selfAndAncestors(element).some(mayFaceAway)) return { kind: "turned-away" };
    return shaped ? this.#blame("clipped", shaped) : null;
  }

  // A heading's box is as wide as the page, so all its words can be hidden while most of it is clear.
  #coverOfText(element, part) {
    if (!ownText(element).length) return null;
    const { left, top, right, bottom } = intersection(rectOfContent(element), part);
    if (right <= left || bottom <= top || right - left > (part.right - part.left) / 2) return null;
    const coverAt = (across) => {
      const point = [left + (right - left) * across, (top + bottom) / 2];
      const stack = element.getRootNode().elementsFromPoint(...point);
      const depth = Math.max(stack.findIndex((one) => holds(element, one)), 0);
      return stack.slice(0, depth).find((one) => this.#isOpaque(one, point, stack.includes(one, depth)));
    };
    const cover = coverAt(0.5);
    return cover && GRID.filter(coverAt).length > GRID.length / 2 ? this.#blame("covered", cover) : null;
  }

  // Null if it is clear, and undefined if the element has nothing at this point.
  #testPoint(element, point, needsClicks) {
    const stack = element.getRootNode().elementsFromPoint(...point);
    const own = [element, ...(element.labels ?? []), element.control].filter(Boolean);
    // Text with no box of its own is hit as the box around it.
    const around = isBoxless(element) && selfAndAncestors(element).find((one) => !isBoxless(one));
    const isOwn = (one) => one === around || own.some((part) => holds(part, one));
    const depth = stack.findIndex(isOwn);
    const isOff = element.matches(":disabled, [aria-disabled=true], [aria-current], [aria-selected=true]");
    if (depth < 0) {
      const modal = this.#survey.select(":modal").at(-1);
      if (modal && !holds(modal, element) && !holds(element, modal)) return this.#blame("covered", modal);
      if (!selfAndAncestors(element).some((one) => one.inert)) return undefined;
      const cover = stack.find((one) => !holds(one, element) && this.#floats(one, element));
      if (cover) return this.#blame("covered", cover);
      return needsClicks && !isOff ? { kind: "unclickable" } : null;
    }
    for (const above of stack.slice(0, depth)) {
      if (this.#isOpaque(above, point, stack.includes(above, depth))) return this.#blame("covered", above);
      const intercepts = !this.#passive.has(above);
      if (intercepts && (needsClicks || !this.#isDecoration(above, element))) {
        return this.#blame("covered", above);
      }
    }
    const takesClicks = stack.some((one) => isOwn(one) && !this.#passive.has(one));
    return needsClicks && !takesClicks && !isOff ? { kind: "unclickable" } : null;
  }

  // A pseudo-element is reported as its owner: outside the owner's box, or again above its content.
  #isOpaque(cover, point, isAlsoBelow) {
    const isPseudo = isAlsoBelow || !within(cover.getBoundingClientRect(), point);
    const styles = (isPseudo ? ["::before", "::after"] : [null])
      .map((part) => [part, getComputedStyle(cover, part)])
      .filter(([part, style]) => !part || style.content !== "none");
    const opacityOf = (one) => Number(getComputedStyle(one).opacity);
    const opacity = selfAndAncestors(cover).reduce((product, one) => product * opacityOf(one), 1);
    return styles.some(
      ([part, style]) =>
        style.mixBlendMode === "normal" &&
        opacity * (part ? style.opacity : 1) * alphaOf(style.backgroundColor) > 0.9,
    );
  }

  // Whether `cover` is fixed to the screen, and `element` is no part of what is fixed with it.
  #floats(cover, element) {
    const isFixed = (one) => getComputedStyle(one).position === "fixed";
    return selfAndAncestors(cover).some((one) => isFixed(one) && !holds(one, element));
  }

  // Text and pictures are only looked at. A caption may lie on a picture, and a link over a card.
  #isDecoration(cover, element) {
    if (this.#floats(cover, element)) return false;
    const isPicture = element.matches(PICTURES) && !cover.matches(PICTURES);
    const isAround = holds(cover, element) && !cover.matches("html, body");
    const isEmptyBox = !element.textContent.trim() && !element.matches(PICTURES);
    return isPicture || isAround || isEmptyBox || Boolean(cover.closest(CLICKED));
  }
}
