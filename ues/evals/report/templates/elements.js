"use strict";
// Builds elements. Whatever comes from a run is put into the page as text, never as markup.

const { cases, groups, images, standings, arms } = JSON.parse(byId("data").textContent);

function byId(id) {
  return document.getElementById(id);
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(3)) if (child) node.append(child);
  return node;
}

function html(name, attributes, ...children) {
  return filled(document.createElement(name), attributes, children);
}

function svg(name, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

function tag(text, tone) {
  return html("span", { class: `tag ${tone}` }, text);
}

function note(text) {
  return html("p", { class: "note" }, text);
}

function block(text, kind = "") {
  return text && html("pre", { class: kind, tabindex: 0 }, text);
}

function number(value) {
  const digits = value >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return value.toLocaleString("en", digits);
}
