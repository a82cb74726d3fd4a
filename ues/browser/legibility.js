// Whether the words of a visible element can be read. Where its backdrop is in doubt, they can.

// WCAG's ratio. Black on a dark theme's grey is under it, and disabled text is above it.
const MIN_CONTRAST = 1.3;
// More than this is a region of the page, and no text.
const MAX_TEXT_PARTS = 100;
const ICON_PX = 48;
const MIN_LETTER_PX = 3;
const CANVAS = { light: [255, 255, 255, 1], dark: [18, 18, 18, 1] };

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

// What Chromium paints behind a page that has no background.
function canvasColour() {
  const { colorScheme } = getComputedStyle(document.documentElement);
  const offered = colorScheme === "normal" ? (document.querySelector("meta[name=color-scheme]")?.content ?? "") : colorScheme;
  const isDark = offered.includes("dark") && (!offered.includes("light") || matchMedia("(prefers-color-scheme: dark)").matches);
  return isDark ? CANVAS.dark : CANVAS.light;
}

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
    if (isOnTop(one)) return false;
  }
  // A frame shows the page around it.
  if (!paper && window !== top) return false;
  if (contrast(channelsOf(own.webkitTextFillColor), opacity, paper ?? canvasColour()) >= MIN_CONTRAST) return false;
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

// Whether under half of these lines is left, with no sign that this is meant.
function isMostlyCutOff(texts) {
  const lines = texts.flatMap(({ lines, room }) => lines.map((line) => ({ line, left: intersection(line, room) })));
  const total = (key) => lines.reduce((sum, one) => sum + areaOf(one[key]), 0);
  if (total("left") >= total("line") / 2) return false;
  // Two whole lines are a teaser.
  const whole = lines.filter(({ line, left }) => areaOf(left) > areaOf(line) * 0.9).map(({ line }) => line);
  if (whole.some((line) => line.top >= whole[0].bottom)) return false;
  const saysSo = (one) => {
    const { textOverflow, webkitLineClamp, maskImage, animationName } = getComputedStyle(one);
    return textOverflow !== "clip" || [webkitLineClamp, maskImage, animationName].some((value) => value !== "none");
  };
  return !texts.some(({ holder }) => selfAndAncestors(holder).some(saysSo));
}

// Whether words that are not drawn may be kept for later, as a tooltip or a row's own button is.
function isHeldBack(holder, element) {
  if (!/[\p{L}\p{N}]/u.test(holder.textContent)) return true;
  for (const one of selfAndAncestors(holder)) {
    if (one === element) break;
    const { position, transitionDuration, animationName } = getComputedStyle(one);
    const moves = transitionDuration !== "0s" || animationName !== "none";
    if (moves || /absolute|fixed/.test(position) || one.matches(`${CLICKED}, [aria-hidden=true]`)) return true;
  }
  return false;
}

function whyFieldIsUnreadable(survey, field) {
  const showsValue = field.value && /^(text|textarea|search|email|url|tel|number|password|submit|button|reset)$/.test(field.type);
  // An editor draws the letters of its transparent field itself.
  const hasInk = alphaOf(getComputedStyle(field).webkitTextFillColor) > 0;
  return showsValue && hasInk && blendsIn(survey, field, rectOf(field)) ? "no-contrast" : null;
}

// Why its text cannot be read, or null.
function whyUnreadable(survey, element) {
  if (element.matches("input, textarea")) return whyFieldIsUnreadable(survey, element);
  const parts = [element, ...element.querySelectorAll("*")];
  if (parts.length > MAX_TEXT_PARTS) return null;
  const hasWords = (one) => ownText(one).length && isLaidOut(one) && getComputedStyle(one).visibility === "visible";
  const holders = parts.filter((one) => hasWords(one) && !one.closest("svg, select, textarea, progress, meter"));
  const [drawn, lost] = [[], []];
  let isSpoken = false;
  for (const holder of holders) {
    const { width, height } = rectOf(holder);
    const style = getComputedStyle(holder);
    // That is how text is kept for screen readers alone.
    const isForReaders = (width === 1 && height === 1) || (holder !== element && style.position === "absolute");
    isSpoken ||= isForReaders;
    const room = survey.clipInside(holder).usable;
    const lines = textLines(holder);
    const line = lines.find((one) => !isEmpty(intersection(one, room)));
    const hasInk = alphaOf(style.webkitTextFillColor) > 0 || style.textShadow !== "none" || parseFloat(style.webkitTextStrokeWidth);
    if (line && hasInk && survey.isVisible(holder)) {
      if (width > 1 && blendsIn(survey, ownText(holder)[0].assignedSlot ?? holder, line)) return "no-contrast";
      if (!isForReaders) drawn.push({ holder, lines, room });
    } else if (holder !== element && (style.fontSize === "0px" || !isStyledToShow(holder))) {
      lost.push(holder);
    }
  }
  // A logo, an icon or a gradient may be drawn in place of the letters.
  const isFilled = (one) => getComputedStyle(one).backgroundClip === "text";
  const isSmall = (one) => one.getBoundingClientRect().width <= ICON_PX;
  if (!drawn.length) {
    const isIcon = (one) => hasPicture(one) || (isSmall(one) && paints(one));
    if (!holders.length || parts.some(isIcon) || selfAndAncestors(element).some(isFilled)) return null;
    if (!isSpoken) return "not-drawn";
    return lost.length === holders.length ? "part-hidden" : null;
  }
  if (lost.some((holder) => !isHeldBack(holder, element))) return "part-hidden";
  const isTiny = ({ top, bottom }) => bottom - top < MIN_LETTER_PX;
  const why = drawn.every(({ lines }) => lines.every(isTiny)) ? "too-small" : isMostlyCutOff(drawn) ? "cut-off" : null;
  return why && !parts.some(hasPicture) ? why : null;
}
