// The views and their filters. All state is in the address, so that any view can be shared.

const CASES_AT_ONCE = 200;
const NARROW_FILTERS = ["opset", "type", "finding", "kind", "reason", "case"];
const VERDICT_ORDER = ["wrong", "crash", "timeout", "error", "imprecise", "unsupported"];
const form = document.getElementById("filters");
const statusLine = document.getElementById("status");
const tabs = new Map(
  [...document.querySelectorAll("nav a")].map((tab) => [tab.hash.replace("#view=", ""), tab]),
);
let drawings = 0;

function currentState() {
  const state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (!tabs.has(state.view)) state.view = document.querySelector("#changes a") ? "changes" : "findings";
  if (!settings.operators.includes(state.op)) delete state.op;
  return state;
}

function address(state) {
  const kept = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
  return `#${kept}`.replace(/%2F|%3A|%2C/g, decodeURIComponent);
}

function amend(changes) {
  history.replaceState(null, "", address({ ...currentState(), ...changes }));
}

function searchWords(state) {
  return (state.q ?? "").toLowerCase().split(/[\s:,]+/).filter(Boolean);
}

// A path and NAME=VALUE match as they do in a query. Any other word may be anywhere in the id.
function idMatches(id, words) {
  const [path, ...pairs] = id.toLowerCase().split(/[:,]/);
  return words.every((word) => {
    if (settings.stored) return id.toLowerCase().includes(word);
    if (word.includes("=")) return pairs.includes(word);
    if (!word.includes("/") && word !== "*") return id.toLowerCase().includes(word);
    const steps = path.split("/");
    const variation = steps[2]?.replace(/^[^.]*/, "*");
    const fits = (step, depth) => ["", "*", steps[depth], depth === 2 && variation].includes(step);
    return word.split("/").every(fits);
  });
}

function showMatching(items, state, noun, isWanted = () => true) {
  const words = searchWords(state).flatMap((word) => word.split("/")).filter((it) => it !== "*");
  for (const item of items) {
    const ops = [item, ...item.querySelectorAll("[data-op]")].map((it) => it.dataset.op);
    const text = (item.closest(".heat, .numbers") ? ops[0] : item.textContent).toLowerCase();
    const isFound = words.every((word) => text.includes(word));
    item.hidden = !(isFound && (!state.op || ops.includes(state.op)) && isWanted(item));
  }
  return `${[...items].filter((it) => !it.hidden).length} of ${items.length} ${noun}`;
}

// These files hold markup that the report's own templates wrote and escaped.
async function fill(section) {
  const markup = await load(section.id);
  if (!section.dataset.filled) section.innerHTML = markup;
  section.dataset.filled = "yes";
}

async function showFindings(section, state) {
  await fill(section);
  const items = section.querySelectorAll(".finding");
  const opened = section.querySelector(`[data-number="${Number(state.open)}"]`);
  const isWanted = (item) => !state.verdict || item.dataset.verdict === state.verdict;
  const count = showMatching(items, state, "findings, the most urgent first", isWanted);
  if (opened && !opened.open) {
    opened.open = true;
    opened.scrollIntoView({ block: "nearest" });
  }
  return items.length ? count : "No findings.";
}

async function showApart(section, state) {
  await fill(section);
  return showRows(section, state);
}

function showRows(section, state) {
  return showMatching(section.querySelectorAll("tbody tr"), state, "rows");
}

function showHeatMap(section, state) {
  const table = section.querySelector("table");
  if (!table.querySelector("td a")) linkCells(table);
  const count = showRows(section, state);
  // The map is one stop for the Tab key.
  const stop = table.querySelector('tr:not([hidden]) a[tabindex="0"]');
  moveStop(table, stop ?? table.querySelector("tr:not([hidden]) td a"));
  return count;
}

function linkCells(table) {
  const { filter } = table.dataset;
  const headings = [...table.rows[0].cells].map((cell) => cell.textContent.trim());
  for (const cell of table.querySelectorAll("td[title]")) {
    const op = settings.operators[cell.parentElement.sectionRowIndex];
    const value = headings[cell.cellIndex];
    const worst = cell.className === "pass" ? "" : `; worst verdict: ${cell.className.replace("partial", "unsupported")}`;
    const label = `${op}, ${filter} ${value}: ${cell.title.replace("/", " of ")} pass${worst}`;
    const href = address({ view: "cases", op, [filter]: value, kind: "valid" });
    const text = cell.textContent.trim();
    cell.replaceChildren(element("a", { href, title: label, ariaLabel: label, tabIndex: -1 }, text));
  }
  table.addEventListener("keydown", (event) => moveFocus(table, event));
}

function moveStop(table, link) {
  table.querySelector('a[tabindex="0"]')?.setAttribute("tabindex", "-1");
  link?.setAttribute("tabindex", "0");
}

function moveFocus(table, event) {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  const from = event.target.closest("td");
  if (!step || !from || event.altKey) return;
  event.preventDefault();
  let [row, column] = [from.parentElement.rowIndex, from.cellIndex];
  for (let cell; (cell = table.rows[(row += step[0])]?.cells[(column += step[1])]); ) {
    const link = cell.querySelector("a");
    if (link && !cell.parentElement.hidden) {
      moveStop(table, link);
      return link.focus();
    }
  }
}

async function showCases(section, state, isCurrent) {
  const words = searchWords(state);
  const named = words[0]?.split("/")[0];
  const op = state.op ?? settings.operators.find((it) => it.toLowerCase() === named);
  if (!op) {
    section.replaceChildren();
    return "Choose an operator, or search for a query such as Reshape/14:allowzero=1.";
  }
  const all = await loadOperator(op);
  if (!isCurrent()) return "";
  const filters = ["verdict", ...NARROW_FILTERS].filter((name) => state[name] && name !== "case");
  const urgency = ({ id, has }) => id === state.case ? -1
    : (has.kind[0] === "valid" ? 0 : 10) + [...VERDICT_ORDER, has.verdict[0]].indexOf(has.verdict[0]);
  const cases = all
    .filter((it) => filters.every((name) => it.has[name]?.includes(state[name])) && idMatches(it.id, words))
    .sort((first, second) => urgency(first) - urgency(second));
  section.replaceChildren();
  appendCases(section, op, cases, state);
  return `${cases.length} of ${all.length} cases of ${op}`;
}

function appendCases(section, op, cases, state) {
  for (const { id, has } of cases.slice(0, CASES_AT_ONCE)) {
    const row = element("details", { className: "case-row" }, element("summary", {},
      element("span", { className: `verdict ${has.verdict[0]}` }, has.verdict[0]),
      element("span", { className: "title" }, id),
      element("span", { className: "tally" }, has.kind[0] !== "valid" && has.kind[0])));
    Object.assign(row.dataset, { op, case: JSON.stringify(id) });
    section.append(row);
    row.open = id === state.case;
  }
  const rest = cases.slice(CASES_AT_ONCE);
  if (!rest.length) return;
  const more = element("button", { type: "button" }, `Show more (${rest.length} left)`);
  more.onclick = () => {
    const last = more.previousElementSibling;
    more.remove();
    appendCases(section, op, rest, state);
    last.nextElementSibling.querySelector("summary").focus();
  };
  section.append(more);
}

async function onToggle({ target: item }) {
  if (!item.dataset.case) return;
  const id = JSON.parse(item.dataset.case);
  const [name, value] = item.dataset.number ? ["open", item.dataset.number] : ["case", id];
  if (item.open || currentState()[name] === value) amend({ [name]: item.open ? value : "" });
  if (!item.open || item.dataset.shown) return;
  item.dataset.shown = "yes";
  try {
    const entry = (await loadOperator(item.dataset.op)).find((it) => it.id === id);
    const view = await caseView(entry);
    if (item.dataset.number) view.prepend(block("Smallest case", [id]));
    item.append(view);
  } catch (error) {
    item.append(element("p", { className: "caveats" }, error.message));
  }
}

function showControls(state) {
  const { view, q, op, verdict } = state;
  for (const [name, tab] of tabs) {
    document.getElementById(name).hidden = name !== view;
    tab.href = address({ view: name, q, op, verdict });
    tab.ariaCurrent = name === view ? "page" : null;
  }
  form.hidden = view === "changes";
  for (const name of ["q", "op", "verdict"]) form.elements[name].value = state[name] ?? "";
  form.elements.verdict.parentElement.hidden = !["findings", "cases"].includes(view);
  const chips = NARROW_FILTERS.filter((name) => state[name] && name !== "case").map((name) =>
    element("a", { href: address({ ...state, [name]: "" }), title: "Remove this filter" },
      `${name}: ${state[name].slice(0, 40)} ✕`));
  document.getElementById("chips").replaceChildren(...chips);
}

async function draw() {
  const state = currentState();
  const drawing = ++drawings;
  const isCurrent = () => drawing === drawings;
  const views = {
    changes: () => "", findings: showFindings, operators: showRows,
    opsets: showHeatMap, types: showHeatMap, cases: showCases, apart: showApart,
  };
  showControls(state);
  let text;
  try {
    text = await views[state.view](document.getElementById(state.view), state, isCurrent);
  } catch (error) {
    text = error.message;
  }
  if (isCurrent()) statusLine.textContent = harmless(text);
}

form.elements.op.append(...settings.operators.map((op) => element("option", { value: op }, op)));
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  amend({ [target.name]: target.value, case: "", open: "", ...(target.name === "op" && { finding: "", reason: "" }) });
  draw();
});
document.addEventListener("toggle", onToggle, true);
window.addEventListener("hashchange", () => {
  // The link that was followed is about to be hidden, and the keyboard's place with it.
  if (document.activeElement.closest("main")) document.querySelector("main").focus({ preventScroll: true });
  if (tabs.get("findings").getBoundingClientRect().top < 0) document.querySelector("nav").scrollIntoView();
  draw();
});
draw();
