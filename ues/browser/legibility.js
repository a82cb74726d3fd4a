// Whether the words of a visible element can be read. Where its backdrop is in doubt, they can.

// WCAG's ratio. Black on a dark theme's grey is under it, and disabled text is above it.
const MIN_CONTRAST = 1.3;
// More than this is a region of the page, and no text.
const MAX_TEXT_PARTS = 100;
const ICON_PX = 48;
const WHITE = [255, 255, 255, 1];

function channelsOf(colour) {
  if (colour.startsWith("rgb")) return [...colour.match(/[\d.]+/g).slice(0, 3).map(Number), alphaOf(colour)];
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  pen.fillStyle = colour;
  pen.fillRect(0, 0, 1, 1);
  return [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3), alphaOf(colour)];
}

function contrast(ink, opacity, paper) {
  const linear = (value) => (value <= 10 ? value / 3294.6 : ((value / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const share = ink[3] * opacity;
  const ratio = light(ink.map((value, at) => value * share + paper[at] * (1 - share))) / light(paper);
  return Math.max(ratio, 1 / ratio);
}

const hasPseudo = (element) =>
  ["::before", "::after"].some((part) => !["none", "normal"].includes(getComputedStyle(element, part).content));

// Whether it may draw more than text and a flat colour.
const hasPicture = (element) =>
  element.matches(`${PICTURES}, iframe`) || getComputedStyle(element).backgroundImage !== "none" || hasPseudo(element);

const paints = (element) => hasPicture(element) || alphaOf(getComputedStyle(element).backgroundColor) > 0;

// Whether a line of `holder` has the colour of what lies behind it.
function blendsIn(survey, holder, line) {
  const own = getComputedStyle(holder);
  if (own.textShadow !== "none" || parseFloat(own.webkitTextStrokeWidth)) return false;
  const middle = ({ left, top, right, bottom }) => [(left + right) / 2, (top + bottom) / 2];
  const points = [middle(line)];
  const liesBehind = (one) =>
    one.matches("html, body") || points.some((point) => within(one.getBoundingClientRect(), point));
  const above = [];
  let [paper, opacity] = [null, 1];
  for (const one of selfAndAncestors(holder)) {
    above.push(one);
    const style = getComputedStyle(one);
    if (style.mixBlendMode !== "normal" || style.filter !== "none") return false;
    // The line can be scrolled to the middle of such a box.
    if (/auto|scroll/.test(style.overflow)) points.push(middle(one.getBoundingClientRect()));
    const alpha = liesBehind(one) ? alphaOf(style.backgroundColor) : 0;
    if (alpha > 0 && alpha < 1) return false;
    if (alpha && (paper = channelsOf(style.backgroundColor))) break;
    opacity *= style.opacity;
  }
  // A frame shows the page around it, and the canvas of a dark scheme has no colour in CSS.
  const mayBeDark = () =>
    getComputedStyle(document.documentElement).colorScheme.includes("dark") ||
    document.querySelector("meta[name=color-scheme][content*=dark]");
  if (!paper && (window !== top || mayBeDark())) return false;
  if (contrast(channelsOf(own.webkitTextFillColor), opacity, paper ?? WHITE) >= MIN_CONTRAST) return false;
  const isDrawnOn = (one) => hasPicture(one) || getComputedStyle(one).boxShadow.includes("inset");
  const isAround = new Set(selfAndAncestors(holder));
  // A pseudo-element may lie anywhere, and only its size is known.
  const couldHoldLine = ({ content, position, width, height }) =>
    content !== "none" &&
    /absolute|fixed/.test(position) &&
    parseFloat(width) >= line.right - line.left &&
    parseFloat(height) >= line.bottom - line.top;
  const liesBetween = (one) =>
    !isAround.has(one) &&
    ((liesBehind(one) && paints(one) && survey.isVisible(one)) ||
      ["::before", "::after"].some((part) => couldHoldLine(getComputedStyle(one, part))));
  return !above.some(isDrawnOn) && !survey.elements.some(liesBetween);
}

// Why its text cannot be read, or null.
function whyUnreadable(survey, element) {
  const parts = [element, ...element.querySelectorAll("*")];
  if (parts.length > MAX_TEXT_PARTS) return null;
  const isLaidOut = (one) => one.checkVisibility({ visibilityProperty: true });
  const holders = parts.filter((one) => ownText(one).length && isLaidOut(one) && !one.closest("svg, select, textarea"));
  let isAnyDrawn = false;
  for (const holder of holders) {
    const { width, height } = holder.getBoundingClientRect();
    const style = getComputedStyle(holder);
    // That is how text is kept for screen readers alone.
    isAnyDrawn ||= (width === 1 && height === 1) || (holder !== element && style.position === "absolute");
    const room = survey.clipInside(holder).usable;
    const line = textLines(holder).find((one) => !isEmpty(intersection(one, room)));
    const hasInk = alphaOf(style.webkitTextFillColor) > 0 || style.textShadow !== "none" || parseFloat(style.webkitTextStrokeWidth);
    if (!line || !hasInk || !survey.isVisible(holder)) continue;
    isAnyDrawn = true;
    if (width > 1 && blendsIn(survey, ownText(holder)[0].assignedSlot ?? holder, line)) return "no-contrast";
  }
  if (isAnyDrawn || !holders.length) return null;
  // A logo, an icon or a gradient may be drawn in place of the letters.
  const isFilled = (one) => getComputedStyle(one).backgroundClip === "text";
  const isSmall = (one) => one.getBoundingClientRect().width <= ICON_PX;
  const isIcon = (one) => hasPicture(one) || (isSmall(one) && paints(one));
  return parts.some(isIcon) || selfAndAncestors(element).some(isFilled) ? null : "not-drawn";
}
