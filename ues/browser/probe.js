// What probe.py calls. It runs in an isolated world: the page's DOM, and none of its JavaScript.

const CONTROLS = "a[href], button, input:not([type=hidden]), select, textarea, summary, [role]";
const MEDIA = "img, svg, video, canvas, iframe";
const NOTABLE = `${CONTROLS}, img, h1, h2, h3, h4, h5, h6, [tabindex], [data-testid]`;
const STYLES = [
  "display",
  "position",
  "fontSize",
  "fontWeight",
  "color",
  "backgroundColor",
  "borderRadius",
];
const MAX_LANDMARKS = 5000;

let survey;
let picked = [];
let matches;
let prose;
let tour;
// Those that were picked for their id or their name, and not by a query.
let named = new Set();

// Cutting a text short can split a surrogate pair.
const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);

function focused() {
  let element = document.activeElement;
  while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return element === document.body ? null : element;
}

const identify = (element, rect = rectOf(element)) => ({
  id: element.getAttribute("id") || null,
  testId: element.getAttribute("data-testid") || null,
  selector: survey.path(element),
  box: onPage(rect),
});

function valueOf(element) {
  if (!element.matches("input, select, textarea")) return null;
  const secret = element.type === "password";
  return secret ? "•".repeat(element.value.length) : element.value.slice(0, MAX_TEXT);
}

// The accessibility tree leaves these out for some roles, and for what is hidden from it.
function nativeStates(element) {
  const marks = { disabled: ":disabled", required: ":required", readonly: "[readonly]" };
  const present = Object.keys(marks).filter((name) => element.matches(marks[name]));
  const states = Object.fromEntries(present.map((name) => [name, true]));
  if (element.matches("input:is([type=checkbox], [type=radio])") && !element.checkVisibility()) {
    states.checked = element.checked;
  }
  return states;
}

const isPinned = (element) =>
  selfAndAncestors(element).some((one) => /fixed|sticky/.test(getComputedStyle(one).position));

function sourcesOf(element) {
  const urls = getComputedStyle(element).backgroundImage.matchAll(/url\("(.*?)"\)/g);
  const own = element.matches("img, video, iframe, embed, object")
    ? [element.currentSrc || element.src, element.poster, element.data]
    : [];
  return [...own, ...urls.map(([, url]) => url)].filter((url) => url?.startsWith("http"));
}

// Off the screen, a script may still give it a source.
const isBroken = (element) =>
  element.matches("img") &&
  element.complete &&
  !element.naturalWidth &&
  (Boolean(element.currentSrc) || !isEmpty(survey.partOnScreen(element)));

// The outermost boxes of text that are no part of an element that is listed anyway.
function textBlocks(notable) {
  const taken = new Set(notable.filter((one) => one.matches(`${CLICKED}, h1, h2, h3, h4, h5, h6`)));
  const listed = new Set(notable);
  return survey.elements.filter((element) => {
    if (!ownText(element).length || element.matches("html, body, option") || !isLaidOut(element)) return false;
    if (selfAndAncestors(element).some((one) => taken.has(one))) return false;
    taken.add(element);
    return !listed.has(element);
  });
}

function describe(element, reach) {
  const style = getComputedStyle(element);
  const visible = survey.isVisible(element);
  const overflow = visible ? null : reach.overflowOf(element);
  const standIn = overflow ?? reach.standIn(element);
  const rect = rectOf(element);
  const box = onPage(rect);
  return {
    ...identify(element, rect),
    visible: visible || Boolean(overflow),
    standIn: standIn && survey.path(standIn),
    obstacle: visible || standIn ? reach.obstacle(standIn ?? element) : reach.whyHidden(element),
    screenBox: { ...box, x: box.x - scrollX, y: box.y - scrollY },
    onScreen: !isEmpty(survey.partOnScreen(standIn ?? element)),
    pinned: isPinned(element),
    sources: sourcesOf(element),
    innerSources: [...element.querySelectorAll("img")].filter(isBroken).flatMap(sourcesOf),
    loadFailure: isBroken(element) ? "its image did not load" : null,
    unreadable: visible || overflow ? whyUnreadable(survey, element) : null,
    named: named.has(element),
    tag: element.localName,
    text: textOf(element).slice(0, MAX_TEXT),
    value: valueOf(element),
    state: { focused: element === focused(), ...nativeStates(element) },
    style: Object.fromEntries(STYLES.map((name) => [name, style[name]])),
  };
}

function wordsOf(element) {
  const said = ["aria-label", "alt", "title", "placeholder", "id", "data-testid"];
  const labels = [...(element.labels ?? []), ...(element.ariaLabelledByElements ?? [])];
  const texts = [element, ...labels].map((holder) => holder.textContent);
  return collapseSpaces([...texts, ...said.map((name) => element.getAttribute(name))].join(" "));
}

const isInline = (element) => getComputedStyle(element).display === "inline";

const hasProse = (element) =>
  ownText(element).length > 0 ||
  [...element.querySelectorAll(":scope > *")].some(
    (child) => !child.matches(CONTROLS) && isInline(child) && hasProse(child),
  );

// Whether its line holds text that is no control: a link in a paragraph, not one in a menu.
function inSentence(element) {
  let block = parentOf(element);
  while (isInline(block)) block = parentOf(block);
  if (!prose.has(block)) prose.set(block, hasProse(block));
  return prose.get(block);
}

// What the layout check sees of one element, or null if that is nothing.
function layoutOf(element, index, { width, scrolls }, layer) {
  const rect = element.getBoundingClientRect();
  const lines = textLines(element);
  const control = element.matches(CONTROLS);
  const solid = control || element.matches(MEDIA);
  const widens = scrolls && !layer.fixed && rect.right + scrollX > width + 1;
  if (!(solid || lines.length || widens) || !survey.isVisible(element)) return null;

  const text = lines.length ? lines.reduce(union) : null;
  const inner = survey.clipInside(element);
  const own = intersection(rect, survey.clipAround(element).shown);
  const box = text && !solid && !widens ? intersection(text, inner.shown) : own;
  const offScreen = box.left + scrollX >= width && !widens;
  // A box of one pixel is how text is kept for screen readers alone.
  if (offScreen || box.right - box.left <= 1 || box.bottom - box.top <= 1) return null;
  if (!solid && !text && box.right + scrollX <= width + 1) return null;
  if (box.right + scrollX < width + 1) box.right = Math.min(box.right, width - scrollX);

  const targets = [element, ...(element.labels ?? [])].map((one) => one.getBoundingClientRect());
  const flows = isInline(element) && !element.matches(MEDIA);
  return {
    ...identify(element, box),
    // A box that only holds others, such as a table's column, lies on nothing.
    layer: solid || text ? layer.id : -index,
    inline: flows && (element.getClientRects().length > 1 || inSentence(element)),
    textOnly: !solid && !widens,
    clippedText: text ? cutOff(text, inner.reachable) : 0,
    labelBox: control ? onPage(targets.filter((one) => !isEmpty(one)).reduce(union)) : null,
  };
}

// Whether the masks leave any of `rect` to be seen. A strip under a pixel wide is rounding.
function peeksOut(rect, masks) {
  if (rect.right - rect.left < 1 || rect.bottom - rect.top < 1) return false;
  const at = masks.findIndex((mask) => !isEmpty(intersection(rect, mask)));
  if (at < 0) return true;
  const { left, top, right, bottom } = rect;
  const cut = intersection(rect, masks[at]);
  return [
    { left, right, top, bottom: cut.top },
    { left, right, top: cut.bottom, bottom },
    { ...cut, left, right: cut.left },
    { ...cut, left: cut.right, right },
  ].some((rest) => peeksOut(rest, masks.slice(at + 1)));
}

globalThis.uesProbe = {
  // One string crosses to Python many times faster than a tree of values.
  inJson: async (name, values) =>
    JSON.stringify((await uesProbe[name](...JSON.parse(values))) ?? null, wellFormed),
  document: () => document,
  picked: () => picked,
  focus: () => focused() && new Survey().path(focused()),
  view: () => ({ x: scrollX, y: scrollY, width: innerWidth, height: innerHeight }),
  title: () => document.title,
  // A phone zooms out to fit a wide page, but not for a screenshot of all of it.
  scale: (fullPage) => devicePixelRatio * (fullPage ? 1 : visualViewport.scale),
  isErrorPage: () => location.protocol === "chrome-error:",
  isBlank() {
    const all = new Survey();
    // A custom element may hold a closed shadow root.
    const isDrawn = (one) =>
      paints(one) || one.matches(CONTROLS) || one.localName.includes("-") || getComputedStyle(one).borderWidth !== "0px";
    const shows = (one) =>
      (textLines(one).length && one.checkVisibility({ opacityProperty: true, visibilityProperty: true })) ||
      (one.matches("html, body") ? hasPicture(one) : all.isVisible(one) && isDrawn(one));
    return !all.elements.some(shows);
  },
  takesText: () => focused()?.matches(":read-write, select, iframe") ?? false,

  nextFrame,
  scrollAsAsked,
  scrollToElement: (path) => new Tour().show(path),
  startTour: () => void (tour = new Tour()),
  onTour: (name, ...values) => (tour ??= new Tour())[name](...values),

  // Picks the frames of this document, and says where the content of each lies.
  pickFrames() {
    survey = new Survey();
    picked = survey.select("iframe, frame");
    return picked.map((frame) => {
      const { x, y } = onPage(frame.getBoundingClientRect());
      const { paddingLeft, paddingTop } = getComputedStyle(frame);
      const [left, top] = [frame.clientLeft + parseFloat(paddingLeft), frame.clientTop + parseFloat(paddingTop)];
      return {
        selector: survey.path(frame),
        box: { x: x + left, y: y + top, width: frame.clientWidth, height: frame.clientHeight },
        visible: survey.isVisible(frame),
        onScreen: !isEmpty(survey.partOnScreen(frame)),
        pinned: isPinned(frame),
      };
    });
  },
  // Those of `urls` that an element outside the masks should show.
  shownSources(urls, masks) {
    const all = new Survey();
    const masked = masks.flatMap((mask) => {
      try {
        return all.select(mask);
      } catch {
        return []; // one of Playwright's own kinds of selector
      }
    });
    const counts = (one) =>
      all.isVisible(one) && one.getBoundingClientRect().width > 1 && !masked.some((mask) => holds(mask, one));
    const missing = (one) => sourcesOf(one).filter((url) => urls.includes(url));
    return all.elements.filter((one) => missing(one).length && counts(one)).flatMap(missing);
  },
  pickedAt: (index) => picked[index],

  isSelected(selector, path) {
    const all = new Survey();
    return all.select(selector).some((element) => all.path(element) === path);
  },

  // What lies over each of `spots` of a frame.
  frameObstacles(path, spots) {
    const all = new Survey();
    const reach = new Reach(all);
    const [frame] = all.select(path);
    return reach.during(() => spots.map((spot) => (frame && spot ? reach.obstacle(frame, spot) : null)));
  },

  pick(element) {
    if (element instanceof Element) named.add(element);
  },

  // Returns the ids that nothing has.
  pickNamed(selectors, ids) {
    survey = new Survey();
    const wanted = new Set(ids);
    const namesOf = (element) => ["id", "data-testid"].map((name) => element.getAttribute(name));
    named = new Set(survey.elements.filter((one) => namesOf(one).some((name) => wanted.has(name))));
    matches = new Map(selectors.map((one) => [one, survey.select(one)]));
    picked = [...matches.values()].flat();
    const present = new Set([...named].flatMap(namesOf));
    return ids.filter((id) => !present.has(id));
  },

  // Not looked up again, since measuring scrolls, and a page may redraw itself when it is scrolled.
  selected() {
    const places = new Map(picked.map((element, index) => [element, index]));
    const indexes = (found) => found.map((one) => places.get(one)).filter((at) => at !== undefined);
    return Object.fromEntries([...matches].map(([selector, found]) => [selector, indexes(found)]));
  },

  // Returns how many there are. Past the limit, the visible ones are kept.
  pickNotable(selector, words, limit, withText) {
    survey = new Survey();
    named = new Set();
    const sought = collapseSpaces(words).toLowerCase();
    const notable = survey.select(selector ?? NOTABLE);
    const all = [...notable, ...(withText ? textBlocks(notable) : [])].filter(
      (element) => !sought || wordsOf(element).toLowerCase().includes(sought),
    );
    const kept = new Set();
    for (const keeps of [(element) => survey.isVisible(element), () => true]) {
      for (const element of all) if (kept.size < limit && keeps(element)) kept.add(element);
    }
    picked = [...kept];
    return all.length;
  },

  // In the order of the document.
  describePicked() {
    const chosen = new Set([...picked, ...named]);
    picked = survey.elements.filter((element) => chosen.has(element));
    const reach = new Reach(survey);
    return picked.length ? reach.during(() => picked.map((element) => describe(element, reach))) : [];
  },

  // Picks the controls that are small enough for their role to matter.
  layout(ignore, touchSize, limit) {
    survey = new Survey();
    const ignored = new Set(ignore.flatMap((selector) => survey.select(selector)));
    const { clientWidth: width, scrollWidth } = document.scrollingElement ?? document.body;
    const cuts = (element) => element && isCut(getComputedStyle(element).overflowX);
    const held = [document.documentElement, document.body].some(cuts);
    const screen = { width, scrolls: scrollWidth > width && !held };
    prose = new Map();
    const entries = [];
    const inherited = new Map();
    picked = [];
    survey.elements.forEach((element, index) => {
      const above = inherited.get(parentOf(element)) ?? { parent: null, layer: { id: 0 } };
      let { parent, layer, skipped } = above;
      skipped ||= ignored.has(element);
      const { position, float } = getComputedStyle(element);
      if (["fixed", "sticky"].includes(position) || float !== "none") {
        layer = { id: index, fixed: layer.fixed || position === "fixed" };
      }
      const entry = skipped ? null : layoutOf(element, index, screen, layer);
      if (entry) {
        const { labelBox: target, inline } = entry;
        const small = target && !inline && Math.min(target.width, target.height) < touchSize;
        entries.push({ ...entry, parent, picked: small });
        if (small) picked.push(element);
        parent = entries.length - 1;
      }
      // The parts of a drawing overlap by design.
      skipped ||= element.localName === "svg";
      inherited.set(element, { parent, layer, skipped });
    });
    if (entries.length > limit) throw `the page shows more than the limit of ${limit} boxes`;
    return entries;
  },

  // The parts of the page that masked elements can paint, or null if no box around them cuts any.
  // A mask may be any of Playwright's locators, so its elements are known by their rectangles.
  clippedMask(rects) {
    const key = ({ x, y, width, height }) => [x, y, width, height].join();
    const all = new Survey();
    const lying = Map.groupBy(all.elements, (one) => key(one.getBoundingClientRect()));
    const filled = rects.filter((rect) => !isEmpty(rect));
    const parts = filled.map((rect) => {
      const rooms = lying.get(key(rect))?.map((one) => all.clipAround(one).shown) ?? [EVERYWHERE];
      return intersection(rect, rooms.reduce(union));
    });
    // A strip under a pixel wide is rounding.
    const isCutOff = (rect, at) => isEmpty(parts[at]) || peeksOut(rect, [parts[at]]);
    return filled.some(isCutOff) ? parts.filter((part) => !isEmpty(part)).map(onPage) : null;
  },

  // Whether the masks hide all of `part`, or else all that the screenshot has of the page.
  allMasked(maskBoxes, part, fullPage) {
    const edges = ({ x, y, width, height }) => new DOMRect(x, y, width, height);
    const masks = maskBoxes.map(edges);
    if (part) return !peeksOut(edges(part), masks);
    survey = new Survey();
    const screen = new DOMRect(0, 0, innerWidth, innerHeight);
    const shot = (rect) => (fullPage ? rect : intersection(rect, screen));
    const isRoot = (element) => element.matches("html, body");
    const rectsOf = (one) => (isRoot(one) ? textLines(one) : [one.getBoundingClientRect()]);
    const shows = (element) =>
      rectsOf(element).some((rect) => peeksOut(shot(rect), masks)) &&
      (isRoot(element) || survey.isVisible(element));
    return !survey.elements.some(shows);
  },

  // The elements that touch a box of the page, to name what lies under changed pixels.
  landmarks({ x, y, width, height }) {
    survey = new Survey();
    const [left, top] = [x - scrollX, y - scrollY];
    const area = { left, top, right: left + width, bottom: top + height };
    return survey.elements
      .filter((element) => !isEmpty(intersection(element.getBoundingClientRect(), area)))
      .filter((element) => survey.isVisible(element))
      .slice(0, MAX_LANDMARKS)
      .map((element) => identify(element));
  },
};
