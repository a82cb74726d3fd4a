"use strict";
// Lists the cases. Whatever comes from a run is put into the page as text, never as markup.

const PAGE = 50;
const { cases, images, standings } = JSON.parse(byId("data").textContent);
const filters = {
  outcome: (item) => [item.standing, item.change],
  kind: (item) => [item.kind],
  suite: (item) => [item.suite],
};
let matches = [];

function byId(id) {
  return document.getElementById(id);
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}

function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function tag(text, tone) {
  return html("span", { class: `tag ${tone}` }, text);
}

function address(image) {
  return `data:image/png;base64,${image.base64}`;
}

function picture(caption, { key, missing }) {
  if (missing) return html("p", { class: "note" }, missing);
  const image = html("img", { src: address(images[key]), alt: caption });
  return html("figure", {}, html("figcaption", {}, caption), image);
}

// Expected on the left of the slider and actual on its right, under the boxes that changed.
function stage(shot) {
  const [expected, actual] = ["expected", "actual"].map((role) => images[shot.images[role]?.key]);
  if (!expected || !actual) return null;
  const width = Math.max(expected.width, actual.width);
  const height = Math.max(expected.height, actual.height);
  const layer = (image) =>
    svg("image", { href: address(image), width: image.width, height: image.height });
  const left = svg("svg", { height }, svg("rect", { class: "backdrop", width, height }), layer(expected));
  const edge = svg("line", { y2: height });
  const boxes = shot.boxes.map(([x, y, width, height]) =>
    svg("rect", { class: "box", x: x - 2, y: y - 2, width: width + 4, height: height + 4 }));
  const label = `Expected and actual, with ${boxes.length} changed regions outlined`;
  const canvas = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    layer(actual), left, edge, boxes);
  const slider = html("input", { type: "range", "aria-label": "Share of the expected image" });
  const slide = () => {
    const x = (width * slider.value) / 100;
    left.style.width = `${x}px`;
    filled(left, { width: x }, []);
    filled(edge, { x1: x, x2: x }, []);
  };
  slider.addEventListener("input", slide);
  slide();
  const ends = html("p", { class: "note" }, html("span", {}, "← expected"), html("span", {}, "actual →"));
  const holder = html("div", { class: "stage" }, ends, slider, canvas);
  holder.style.maxWidth = `min(56rem, ${Math.max(width, 320)}px)`;
  return holder;
}

function screenshot(shot) {
  const thumbnails = Object.entries(shot.images).map(([role, image]) => picture(role, image));
  return [
    html("h3", {}, `Screenshot: ${shot.id}`),
    stage(shot),
    html("div", { class: "thumbnails" }, thumbnails),
  ];
}

function toolCalls(calls) {
  const call = ([name, input, ok]) =>
    html("li", {}, html("b", {}, name), !ok && tag(ok === null ? "no result" : "failed", "bad"),
      html("code", {}, input));
  return [html("h3", {}, "Tool calls"), html("ol", { class: "calls" }, calls.map(call))];
}

function body({ message, facts = [], calls, findings = [], shots = [] }) {
  const crops = findings.filter((finding) => finding.crop);
  return html("div", { class: "body" },
    shots.map(screenshot),
    crops.length && html("div", { class: "thumbnails" },
      crops.map((finding) => picture(`${finding.key}: ${finding.fix}`, finding.crop))),
    message && html("pre", { tabindex: 0 }, message),
    calls && toolCalls(calls),
    html("dl", {}, facts.map(([name, text]) => [html("dt", {}, name), html("dd", {}, text)])));
}

function row(item, index) {
  const summary = html("summary", {},
    tag(standings[item.standing], item.standing),
    item.change && tag(item.change, item.change === "newly broken" ? "bad" : "passed"),
    item.synthetic && tag("synthetic", "warn"),
    item.id,
    html("small", {}, item.kind));
  const details = html("details", { class: "case" }, summary);
  details.addEventListener("toggle", () => details.append(body(item)), { once: true });
  const isFirstOfKind = matches.findIndex(({ kind }) => kind === item.kind) === index;
  details.open = matches.length === 1 || (item.standing !== "passed" && isFirstOfKind);
  return details;
}

function searchText(item) {
  const facts = (item.facts ?? []).map(([, text]) => text);
  const calls = (item.calls ?? []).map(([name, input]) => `${name} ${input}`);
  return [item.id, item.message, ...facts, ...calls].join("\n").toLowerCase();
}

function showMore() {
  const list = byId("list");
  const start = list.childElementCount;
  list.append(...matches.slice(start, start + PAGE).map((item, index) => row(item, start + index)));
  const shown = list.childElementCount;
  const number = (count) => count.toLocaleString("en");
  const first = shown < matches.length ? `; the first ${number(shown)} are listed` : "";
  byId("count").textContent = `${number(matches.length)} of ${number(cases.length)} match${first}`;
  byId("more").hidden = shown === matches.length;
  return list.children[start];
}

function refresh() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = Object.keys(filters).map((id) => [id, byId(id).value]).filter(([, value]) => value);
  matches = cases.filter((item) =>
    chosen.every(([id, value]) => filters[id](item).includes(value)) &&
    words.every((word) => (item.text ??= searchText(item)).includes(word)));
  byId("list").replaceChildren();
  showMore();
}

for (const [id, valuesOf] of Object.entries(filters)) {
  const option = (value) => html("option", { value }, (id === "outcome" && standings[value]) || value);
  const values = [...new Set(cases.flatMap(valuesOf))].filter(Boolean);
  filled(byId(id), {}, [html("option", { value: "" }, "all"), values.map(option)]);
}
byId("filters").addEventListener("input", refresh);
byId("more").addEventListener("click", () => showMore().firstChild.focus());
for (const button of document.querySelectorAll("[data-search], [data-outcome]")) {
  button.addEventListener("click", () => {
    for (const id of ["search", ...Object.keys(filters)]) byId(id).value = button.dataset[id] ?? "";
    refresh();
    byId("list").querySelector("summary")?.focus({ preventScroll: true });
    byId("cases").scrollIntoView();
  });
}
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});
refresh();
