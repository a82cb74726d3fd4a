// Scrolling as a user can: through the whole page, and from one unseen element to the next.

const INSTANT = { behavior: "instant" };
// An element is shown this far down its scroll box, clear of a sticky header.
const HEADROOM = 0.2;

// A frame of another site is not drawn while it is off the screen.
const nextFrame = () =>
  new Promise((done) => {
    requestAnimationFrame(() => setTimeout(done));
    setTimeout(done, window === top ? 2000 : 50);
  });
const pageScroller = () => document.scrollingElement ?? document.documentElement;

function scrollsDown(element) {
  const isPage = element === pageScroller();
  if (!isPage && (element === overflowOwner() || element === document.documentElement)) return false;
  if (element.scrollHeight <= element.clientHeight + 1) return false;
  const { overflowY } = getComputedStyle(isPage ? overflowOwner() : element);
  return isPage ? !isCut(overflowY) : ["auto", "scroll"].includes(overflowY);
}

// The page, and the boxes that scroll in its place: those that fill half the screen.
function mainScrollers() {
  const isLarge = (one) => one.clientWidth * one.clientHeight >= (innerWidth * innerHeight) / 2;
  return [...new Set([pageScroller(), ...new Survey().elements.filter(isLarge)])].filter(scrollsDown);
}

// `scrollIntoView` also moves boxes whose overflow is hidden, so those are put back.
function scrollAsAUser(element) {
  const places = [...selfAndAncestors(parentOf(element))].map((box) => [box, box.scrollLeft, box.scrollTop]);
  element.scrollIntoView({ block: "nearest", inline: "nearest", ...INSTANT });
  for (const [box, left, top] of places) {
    const { overflowX, overflowY } = getComputedStyle(box === pageScroller() ? overflowOwner() : box);
    if (isCut(overflowX)) box.scrollTo({ left, ...INSTANT });
    if (isCut(overflowY)) box.scrollTo({ top, ...INSTANT });
  }
}

class Tour {
  #restore = scrollKeeper(new Survey().elements);
  #swept = new Map();
  // By path, since a virtual list puts a new row under the same one each time that it is scrolled.
  #seen = new Map();

  end() {
    this.#restore();
  }

  // Visits what the page has grown by since the last call. Returns whether that was anything.
  async sweep(maxStops) {
    let moved = false;
    for (const root of new Survey().roots) {
      for (const lazy of root.querySelectorAll("img[loading=lazy]")) {
        if (!lazy.complete && lazy.checkVisibility()) [lazy.loading, moved] = ["eager", true];
      }
    }
    for (const box of mainScrollers()) {
      const end = box.scrollHeight - box.clientHeight;
      let top = this.#swept.get(box) ?? (box.scrollTop ? -box.clientHeight : 0);
      for (let stops = 0; top < end && stops < maxStops; stops++) {
        top = Math.min(top + box.clientHeight * (1 - HEADROOM), end);
        box.scrollTo({ top, ...INSTANT });
        await nextFrame();
        await nextFrame();
        moved = true;
      }
      this.#swept.set(box, top);
    }
    return moved;
  }

  // Notes how far down each element has been on the screen. Returns the first that has more.
  firstUnseen(paths, wholePage) {
    const survey = new Survey();
    const unseen = paths.filter((path) => {
      const [element] = survey.select(path);
      if (!element) return false;
      const { top } = rectOf(element);
      const usable = survey.usablePart(element);
      const shown = intersection(usable, survey.clipAround(element).shown);
      const part = wholePage ? shown : intersection(shown, screenRect());
      let seen = this.#seen.get(path) ?? usable.top - top;
      const isAcross = part.right - part.left >= Math.min(usable.right - usable.left, innerWidth) / 2;
      if (!isEmpty(part) && isAcross && part.top - top <= seen + 1) seen = Math.max(seen, part.bottom - top);
      this.#seen.set(path, seen);
      return !isEmpty(usable) && seen < usable.bottom - top - 1;
    });
    return unseen[0] ?? null;
  }

  // Scrolls to the first part of an element that has not been seen.
  show(path) {
    const survey = new Survey();
    const [element] = survey.select(path);
    if (!element) return;
    const offset = this.#seen.get(path) ?? 0;
    scrollAsAUser(element);
    for (const box of selfAndAncestors(parentOf(element)).filter(scrollsDown)) {
      const start = box === pageScroller() ? 0 : box.getBoundingClientRect().top;
      const top = rectOf(element).top + offset - start - box.clientHeight * HEADROOM;
      box.scrollBy({ top: Math.round(top), ...INSTANT });
    }
    // What this does not show cannot be shown, and is not asked for again.
    const { top } = rectOf(element);
    const part = new Survey(false).partOnScreen(element);
    const advances = !isEmpty(part) && part.bottom - top > offset + 1;
    this.#seen.set(path, advances ? part.bottom - top : Infinity);
  }
}

// Returns whether a user could have done it.
function scrollAsAsked(path, place) {
  const box = path ? new Survey().select(path)[0] : mainScrollers()[0];
  if (!box || !scrollsDown(box)) return place === 0 || place === "top";
  box.scrollTo({ top: { top: -box.scrollHeight, bottom: box.scrollHeight }[place] ?? place, ...INSTANT });
  return true;
}
