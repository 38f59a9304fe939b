// The views and their filters. All state is in the address, so that any view can be shared.

const NARROW_FILTERS = ["opset", "type", "finding", "kind", "reason"];
const form = document.getElementById("filters");
const statusLine = document.getElementById("status");
const staleLine = document.getElementById("stale");
const tabs = new Map(
  [...document.querySelectorAll("nav a")].map((tab) => [tab.hash.replace("#view=", ""), tab]),
);
let drawings = 0;

// A finding has several ids if it joins causes. Links of earlier releases give its rank.
function findingNamed(name) {
  const byRank = /^\d{1,7}$/.test(name) ? settings.findings[name - 1] : undefined;
  return (settings.findings.find((it) => it.ids.includes(name.toLowerCase())) ?? byRank)?.ids[0];
}

function currentState() {
  const given = [...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value);
  const state = Object.fromEntries(given);
  if (!tabs.has(state.view)) {
    state.view = document.querySelector("#changes .finding") && !state.open ? "changes" : "findings";
  }
  if (!settings.operators.includes(state.op)) delete state.op;
  for (const name of ["open", "finding"]) state[name] &&= findingNamed(state[name]) ?? state[name];
  return state;
}

function address(state) {
  const kept = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
  return `#${kept}`.replace(/%2F|%3A|%2C|%3D/g, decodeURIComponent);
}

function amend(changes) {
  history.replaceState(history.state, "", address({ ...currentState(), ...changes }));
}

function showRows(section, state, noun = "rows") {
  const search = parseSearch(state.q);
  const rows = [...section.querySelectorAll("[data-operators]")];
  for (const row of rows) {
    const [op] = operatorsOf(row);
    const text = section.id === "apart" ? row.textContent : op;
    const isFound = hasWords(text, search.typed) || (reachesOperator(search, op) && hasWords(text, search.words));
    row.hidden = !(isFound && (state.op ?? op) === op);
  }
  for (const group of section.querySelectorAll(".rows")) {
    group.hidden = !group.querySelector("[data-operators]:not([hidden])");
  }
  return `${rows.filter((it) => !it.hidden).length} of ${rows.length} ${noun}`;
}

async function showApart(section, state) {
  await fill(section);
  return showRows(section, state);
}

const VIEWS = {
  changes: showChanges,
  findings: showFindings,
  lacking: (section, state) => showRows(section, state, "entries"),
  operators: (section, state) => showRows(section, state),
  opsets: showHeatMap,
  types: showHeatMap,
  cases: showCases,
  apart: showApart,
};

function showControls(state) {
  const { view, q, op, verdict } = state;
  for (const [name, tab] of tabs) {
    document.getElementById(name).hidden = name !== view;
    tab.href = address({ view: name, q, op, verdict });
    tab.ariaCurrent = name === view ? "page" : null;
  }
  form.hidden = false;
  const groups = [["", "all"], ...(settings.groups[view] ?? [])];
  form.elements.show.replaceChildren(...groups.map(([value, label]) => element("option", { value }, label)));
  form.elements.show.parentElement.hidden = !settings.groups[view];
  form.elements.verdict.parentElement.hidden = !["changes", "findings", "cases"].includes(view);
  for (const name of ["q", "op", "verdict", "show"]) form.elements[name].value = state[name] ?? "";
  const chips = NARROW_FILTERS.filter((name) => state[name]).map((name) =>
    element("a", { href: address({ ...state, [name]: "" }), title: "Remove this filter" },
      `${name}: ${state[name].slice(0, 40)} ✕`));
  document.getElementById("chips").replaceChildren(...chips);
  const stale = [state.open, state.finding].find((name) => name && !findingNamed(name));
  staleLine.hidden = !stale;
  staleLine.textContent = harmless(`This run has no finding ${stale?.slice(0, 40)}. It may have been fixed.`);
}

// `arrive` puts the reader in the right place, once the view is there.
async function draw(place, arrive = () => {}) {
  const state = currentState();
  const drawing = ++drawings;
  const isCurrent = () => drawing === drawings;
  isSettled = false;
  showControls(state);
  statusLine.textContent = "Loading…";
  let text;
  try {
    text = await VIEWS[state.view](document.getElementById(state.view), state, isCurrent, place);
  } catch (error) {
    text = error.message;
  }
  if (!isCurrent()) return;
  statusLine.textContent = harmless(text);
  await arrive(state);
  if (!isCurrent()) return;
  isSettled = true;
  rememberPlace();
}

function startOfView({ open }) {
  const opened = open && inView(".finding").find((it) => it.dataset.id === open);
  if (opened) {
    opened.scrollIntoView({ block: "nearest" });
    opened.querySelector("summary").focus();
  } else if (tabs.get("findings").getBoundingClientRect().top < 0) {
    document.querySelector("nav").scrollIntoView();
  }
}

function navigate() {
  const place = history.state;
  // The link that was followed is about to be hidden, and the keyboard's place with it.
  if (document.activeElement.closest("main")) document.querySelector("main").focus({ preventScroll: true });
  draw(place, place ? () => restorePlace(place, fillItem) : startOfView);
}

function onSummaryClick({ target }) {
  const item = target.closest("summary")?.parentElement;
  if (!item?.dataset.example) return;
  const [name, value] = item.dataset.id ? ["open", item.dataset.id] : ["case", JSON.parse(item.dataset.example)[1]];
  if (!item.open || currentState()[name] === value) amend({ [name]: item.open ? "" : value });
}

for (const [label, isPattern] of [["Operators", false], ["Patterns of several operators", true]]) {
  const ops = settings.operators.filter((op) => settings.patterns.includes(op) === isPattern);
  const options = ops.map((op) => element("option", { value: op }, op));
  if (ops.length) form.elements.op.append(element("optgroup", { label }, ...options));
}
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  amend({ [target.name]: target.value, case: "", open: "", ...(target.name === "op" && { reason: "" }) });
  draw();
});
document.addEventListener("click", onSummaryClick);
document.addEventListener("toggle", ({ target }) => target.open && fillItem(target), true);
window.addEventListener("popstate", navigate);
navigate();
