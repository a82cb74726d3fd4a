// Waits for fonts and images, and ends transitions. True if a plain capture would now be stable.
(async () => {
  document.documentElement.getBoundingClientRect(); // layout is what starts a font loading
  const loading = [...document.images].filter((one) => !one.complete && one.loading !== "lazy");
  await Promise.allSettled([document.fonts.ready, ...loading.map((one) => one.decode())]);

  const roots = [document];
  for (const root of roots) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
    for (let element; (element = walker.nextNode()); ) {
      if (element.shadowRoot) roots.push(element.shadowRoot);
    }
  }
  const animations = () => roots.flatMap((root) => root.getAnimations());
  for (const animation of animations()) {
    const ends = Number.isFinite(animation.effect.getComputedTiming().endTime);
    if (ends && animation.playbackRate) animation.finish();
  }
  const moving = animations().some((animation) => animation.playState !== "finished");
  const caret = roots.some((root) => root.activeElement?.matches(":read-write, input, textarea"));
  return !moving && !caret && devicePixelRatio === 1;
})();
