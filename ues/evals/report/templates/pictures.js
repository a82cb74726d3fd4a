// A visual failure: what failed, and then the screenshots.

function address(image) {
  return `data:image/png;base64,${image.base64}`;
}

function enlarge(caption, image) {
  const large = html("img", { src: address(image), alt: caption });
  const fitting = Math.min((innerWidth - 96) / image.width, (innerHeight - 160) / image.height);
  large.style.width = `${image.width * Math.min(Math.max(fitting, 1), 6)}px`;
  byId("enlarged-caption").textContent = caption;
  byId("enlarged-image").replaceChildren(large);
  byId("enlarged").showModal();
}

function picture(caption, { key, missing }) {
  if (missing) return note(`Not shown (${caption}): ${missing}.`);
  const button = html("button", { type: "button", title: "Enlarge" },
    html("img", { src: address(images[key]), alt: caption }));
  button.addEventListener("click", () => enlarge(caption, images[key]));
  return html("figure", { class: "picture" }, html("figcaption", {}, caption), button);
}

function regionName({ name }, index) {
  return name ? `${index + 1}: ${name}` : `region ${index + 1}`;
}

// Expected lies left of the divider and actual right of it, each under its own label.
function stage(shot) {
  const [expected, actual] = ["expected", "actual"].map((role) => images[shot.images[role]?.key]);
  if (!expected || !actual) return null;
  const width = Math.max(expected.width, actual.width);
  const height = Math.max(expected.height, actual.height);
  const layer = (image) =>
    svg("image", { href: address(image), width: image.width, height: image.height });
  const left = svg("svg", { height }, svg("rect", { class: "backdrop", width, height }), layer(expected));
  const edge = svg("line", { y2: height });
  const boxes = shot.regions.map(({ box: [x, y, width, height] }) =>
    svg("rect", { class: "box", x: x - 2, y: y - 2, width: width + 4, height: height + 4 }));
  const names = shot.regions.map((region, index) => {
    const [x, y, boxWidth, boxHeight] = region.box;
    const isAbove = y > height / 10;
    const name = html("span", { class: "box-name" }, regionName(region, index));
    name.style.maxWidth = `max(4rem, ${(100 * boxWidth) / width}%)`;
    if (x < width / 2) name.style.left = `${(100 * x) / width}%`;
    else name.style.right = `${Math.max(100 - (100 * (x + boxWidth)) / width, 0)}%`;
    if (isAbove) name.style.bottom = `calc(${100 - (100 * y) / height}% + 3px)`;
    else name.style.top = `calc(${Math.min((100 * (y + boxHeight)) / height, 90)}% + 3px)`;
    return name;
  });
  const label = "Expected on the left and actual on the right, with the changed regions outlined";
  const canvas = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    layer(actual), left, edge, boxes);
  const halves = ["expected", "actual"].map((role) => html("span", { class: role }, role));
  const slider = html("input", { type: "range", "aria-label": "Divider between expected and actual" });
  const slide = () => {
    const share = Number(slider.value);
    const x = (width * share) / 100;
    left.style.width = `${x}px`;
    filled(left, { width: x }, []);
    filled(edge, { x1: x, x2: x }, []);
    for (const [index, part] of [share, 100 - share].entries()) {
      halves[index].style.width = `${part}%`;
      halves[index].hidden = part === 0;
    }
    slider.ariaValueText = `${share}% expected, ${100 - share}% actual`;
  };
  const drag = (event) => {
    if (event.buttons !== 1) return;
    const place = canvas.getBoundingClientRect();
    slider.value = (100 * (event.clientX - place.left)) / place.width;
    slide();
  };
  slider.addEventListener("input", slide);
  for (const name of ["pointerdown", "pointermove"]) canvas.addEventListener(name, drag);
  slide();
  const holder = html("div", { class: "stage" }, slider, html("p", { class: "halves" }, halves),
    html("div", { class: "canvas" }, canvas, names));
  holder.style.maxWidth = `min(56rem, ${Math.max(width, 320)}px)`;
  return holder;
}

function screenshot(shot) {
  const crops = shot.regions.map((region, index) =>
    region.crop && picture(`${regionName(region, index)} (expected, actual, diff)`, region.crop));
  const wholes = Object.entries(shot.images).map(([role, image]) => picture(role, image));
  return part(`Screenshot: ${shot.id}`,
    stage(shot),
    html("div", { class: "thumbnails" }, crops),
    html("div", { class: "thumbnails" }, wholes));
}

function finding({ key, problem, fix, boxes, crop }) {
  const place = ([name, [x, y, width, height]]) =>
    note([html("b", {}, name), ` is ${number(width)} × ${number(height)} at ${number(x)}, ${number(y)}`]);
  return html("li", {},
    html("div", {}, html("p", { class: "text" }, html("b", {}, key), " ", problem),
      html("p", { class: "fix" }, `Fix: ${fix}`), boxes.map(place)),
    crop && picture(key, crop));
}
