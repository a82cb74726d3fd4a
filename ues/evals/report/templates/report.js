// The list of cases. The address holds all of its state, and the controls and rows follow it.

const PAGE = 50;
const FILTERS = {
  outcome: (item) => [item.standing, item.change],
  arm: (item) => [item.arm],
  kind: (item) => [item.kind],
  suite: (item) => [item.suite],
};
const CONTROLS = ["search", ...Object.keys(FILTERS)];
const OPTION_NAMES = { outcome: standings, arm: arms };
let state, matches, page;

function matching() {
  const words = (state.get("search") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = Object.keys(FILTERS).map((id) => [id, state.get(id)]).filter(([, value]) => value);
  const only = state.get("only");
  const places = only && (groups.find(([label]) => label === only)?.[1] ?? []);
  return (places ? places.map((place) => cases[place]) : cases).filter((item) =>
    chosen.every(([id, value]) => FILTERS[id](item).includes(value)) &&
    words.every((word) => (item.text ??= searchText(item)).includes(word)));
}

// Unless the address names the open cases, one that stands alone is open.
function openIds() {
  if (state.has("case")) return state.getAll("case").filter(Boolean);
  const bad = matches.filter(({ standing }) => standing !== "passed" && standing !== "accepted");
  const alone = [matches, bad].find((items) => items.length === 1);
  return alone && !state.has("page") ? [alone[0].id] : [];
}

function remember({ replace = false } = {}) {
  const url = `${location.href.split("#")[0]}${String(state) && `#${state}`}`;
  history[replace || url === location.href ? "replaceState" : "pushState"]({}, "", url);
}

function listed(item, isOpen) {
  const details = row(item);
  const open = () => {
    if (details.childElementCount === 1) details.append(body(item));
    details.open = true;
  };
  if (isOpen) open();
  details.firstChild.addEventListener("click", (event) => {
    event.preventDefault();
    const ids = openIds().filter((id) => id !== item.id);
    if (details.open) details.open = false;
    else open();
    if (details.open) ids.push(item.id);
    state.delete("case");
    if (page) state.set("page", page + 1);
    for (const id of ids.length ? ids : openIds().length ? [""] : []) state.append("case", id);
    remember();
  });
  return details;
}

function option(id, value) {
  const names = OPTION_NAMES[id] ?? {};
  return html("option", { value }, Object.hasOwn(names, value) ? names[value] : value || "all");
}

function showControls() {
  for (const id of CONTROLS) {
    const control = byId(id);
    const value = state.get(id) ?? "";
    if (control.options) {
      // An address from another report may name a value that no case has.
      if (![...control.options].some((each) => each.value === value)) control.append(option(id, value));
      control.parentNode.hidden = id === "arm" && !value && !Object.keys(arms).length;
    }
    if (control.value !== value) control.value = value;
  }
  byId("only").hidden = !state.get("only");
  byId("only").firstChild.textContent = state.get("only");
  byId("clear").disabled = ![...CONTROLS, "only"].some((id) => state.get(id));
}

function show() {
  showControls();
  matches = matching();
  const ids = openIds();
  const lastPage = Math.max(Math.ceil(matches.length / PAGE) - 1, 0);
  const linked = matches.findIndex(({ id }) => id === ids[0]);
  const asked = linked < 0 ? (parseInt(state.get("page")) || 1) - 1 : Math.floor(linked / PAGE);
  page = Math.min(Math.max(asked, 0), lastPage);
  const shown = matches.slice(page * PAGE, (page + 1) * PAGE);
  byId("list").replaceChildren(...shown.map((item) => listed(item, ids.includes(item.id))));
  const range = lastPage ? `; ${number(page * PAGE + 1)} to ${number(page * PAGE + shown.length)} are listed` : "";
  const absent = ids.length && linked < 0 ? `. The linked case is not among them: ${ids[0]}` : "";
  byId("count").textContent = `${number(matches.length)} of ${number(cases.length)} match${range}${absent}`;
  byId("pages").hidden = !lastPage;
  byId("previous").disabled = page === 0;
  byId("next").disabled = page === lastPage;
}

function change(values, options) {
  for (const [name, value] of Object.entries({ case: "", page: "", ...values })) {
    if (value) state.set(name, value);
    else state.delete(name);
  }
  remember(options);
  show();
}

function goToList() {
  byId("cases").scrollIntoView();
  (byId("list").querySelector("summary") ?? byId("search")).focus({ preventScroll: true });
}

// On Back and on reload the browser restores the scroll position. A new address has none yet.
function followAddress() {
  state = new URLSearchParams(location.hash.slice(1));
  show();
  if (history.state) return;
  history.replaceState({}, "");
  const open = state.get("case") && byId("list").querySelector(".case[open]");
  if (open) open.scrollIntoView();
  else if ([...state.values()].some(Boolean)) byId("cases").scrollIntoView();
}

function isPlainClick(event) {
  return !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
}

for (const [id, valuesOf] of Object.entries(FILTERS)) {
  const values = [...new Set(cases.flatMap(valuesOf))].filter(Boolean);
  filled(byId(id), {}, ["", ...values].map((value) => option(id, value)));
  byId(id).addEventListener("change", () => change({ [id]: byId(id).value }));
}
// One search is one step of the history, however many keys it took.
let isTyping = false;
byId("search").addEventListener("input", () => {
  change({ search: byId("search").value }, { replace: isTyping });
  isTyping = true;
});
byId("search").addEventListener("blur", () => (isTyping = false));
byId("only").addEventListener("click", () => {
  change({ only: "" });
  goToList();
});
byId("clear").addEventListener("click", () => {
  change(Object.fromEntries([...CONTROLS, "only"].map((id) => [id, ""])));
  goToList();
});
for (const [id, move] of [["previous", -1], ["next", 1]]) {
  byId(id).addEventListener("click", () => {
    change({ page: page + move && page + move + 1 });
    goToList();
  });
}
for (const link of document.querySelectorAll("a.to-cases")) {
  const { group, ...filters } = link.dataset;
  const wanted = String(new URLSearchParams(group ? { only: groups[group][0] } : filters));
  link.href = `#${wanted}`;
  if (group) link.title = groups[group][0];
  link.addEventListener("click", (event) => {
    if (!isPlainClick(event)) return;
    event.preventDefault();
    state = new URLSearchParams(wanted);
    change({});
    goToList();
  });
}
// Going to a section must not drop the filters from the address.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = byId(link.hash.slice(1));
    section.scrollIntoView();
    filled(section, { tabindex: -1 }, []).focus({ preventScroll: true });
  });
}
// Phones and macOS show no scroll bar to say that columns are out of sight.
if (byId("matrix")) {
  const frame = byId("matrix").parentNode;
  const update = () => (byId("sideways").hidden = frame.scrollWidth <= frame.clientWidth);
  addEventListener("resize", update);
  update();
}
byId("enlarged").addEventListener("click", (event) => {
  if (event.target !== byId("enlarged-image")) byId("enlarged").close();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});
addEventListener("popstate", () => {
  isTyping = false;
  followAddress();
});
followAddress();
