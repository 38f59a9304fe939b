// The views that list findings, changes and cases.

const CASES_AT_ONCE = 200;
const VERDICT_ORDER = ["wrong", "crash", "timeout", "error", "imprecise", "unsupported"];
const fillings = new WeakMap();

// These files hold markup that the report's own templates wrote and escaped.
async function fill(section) {
  const markup = await load(section.id);
  if (!section.dataset.filled) section.innerHTML = markup;
  section.dataset.filled = "yes";
}

function operatorsOf(item) {
  return item.dataset.operators.split(" ").filter(Boolean).map((number) => settings.operators[number]);
}

// What opening an item loads is left out, or a search would depend on what has been opened.
function searchedText(item) {
  const shown = item.matches("a") ? [item] : item.querySelectorAll(":scope > summary, .parts");
  return [item.dataset.ids, ...operatorsOf(item), ...[...shown].map((it) => it.textContent)].join(" ");
}

async function hasCaseOf(item, search, state) {
  const reached = operatorsOf(item).filter((op) => reachesOperator(search, op) && (state.op ?? op) === op);
  if (search.path.length < 2 && !search.pairs.length) return reached.length > 0;
  const filter = item.dataset.change ? ["change", item.dataset.change] : ["finding", item.dataset.id];
  return (await Promise.all(reached.map(loadOperator))).some((operator) =>
    operator.rows([filter]).some((row) => meetsQuery(search, operator.ids[row])));
}

async function isWanted(item, search, state) {
  if (state.verdict && !item.dataset.verdicts.split(" ").includes(state.verdict)) return false;
  if (state.op && !operatorsOf(item).includes(state.op)) return false;
  if (state.show && item.parentElement.dataset.group !== state.show) return false;
  const text = searchedText(item);
  if (hasWords(text, search.typed)) return true;
  return search.isQuery && hasWords(text, search.words) && hasCaseOf(item, search, state);
}

async function filterFindings(section, state, isCurrent) {
  const items = [...section.querySelectorAll(".finding")];
  const search = parseSearch(state.q);
  const wanted = await Promise.all(items.map((item) => isWanted(item, search, state)));
  if (!isCurrent()) return "";
  items.forEach((item, position) => (item.hidden = !wanted[position]));
  for (const group of section.querySelectorAll("[data-group]")) {
    group.hidden = !group.querySelector(".finding:not([hidden])");
  }
  return items.length ? `${wanted.filter(Boolean).length} of ${items.length}` : "";
}

async function showChanges(section, state, isCurrent) {
  const count = await filterFindings(section, state, isCurrent);
  return count ? `${count} changes` : "Nothing changed.";
}

async function showFindings(section, state, isCurrent) {
  await fill(section);
  const count = await filterFindings(section, state, isCurrent);
  const opened = [...section.querySelectorAll(".finding")].find((it) => it.dataset.id === state.open);
  if (opened && isCurrent()) {
    opened.open = true;
    await fillItem(opened);
  }
  return count ? `${count} findings, the most urgent first` : "No findings.";
}

function urgency(operator, row, state) {
  if (operator.ids[row] === state.case) return -1;
  const failure = VERDICT_ORDER.findIndex((verdict) => operator.has("verdict", verdict, row));
  return (operator.has("kind", "valid", row) ? 0 : 10) + (failure < 0 ? VERDICT_ORDER.length : failure);
}

async function showCases(section, state, isCurrent, place) {
  const search = parseSearch(state.q);
  const ofFinding = settings.findings.find((it) => it.ids[0] === state.finding)?.operators;
  const ops = settings.operators.filter((op, number) =>
    (state.op ?? op) === op && reachesOperator(search, op) && (ofFinding?.includes(number) ?? true));
  const operators = await Promise.all(ops.map(loadOperator));
  if (!isCurrent()) return "";
  const filters = ["verdict", ...NARROW_FILTERS].filter((name) => state[name]).map((name) => [name, state[name]]);
  const isFound = (id) => (!search.isQuery || meetsQuery(search, id)) && hasWords(id, search.words);
  const cases = operators
    .flatMap((operator) => operator.rows(filters)
      .filter((row) => isFound(operator.ids[row]))
      .map((row) => ({ operator, row, urgency: urgency(operator, row, state) })))
    .sort((first, second) => first.urgency - second.urgency);
  section.replaceChildren();
  appendCases(section, cases, state, Math.max(place?.rows ?? 0, CASES_AT_ONCE));
  const total = operators.reduce((sum, it) => sum + it.ids.length, 0);
  const counts = [cases.length, total].map((it) => it.toLocaleString("en"));
  return ops.length ? `${counts.join(" of ")} cases${ops.length === 1 ? ` of ${ops[0]}` : ""}` : "No operator matches.";
}

function appendCases(section, cases, state, count = CASES_AT_ONCE) {
  for (const { operator, row } of cases.slice(0, count)) {
    const [id, verdict, kind] = [operator.ids[row], operator.value("verdict", row), operator.value("kind", row)];
    const item = element("details", { className: "case-row" }, element("summary", {},
      element("span", { className: `verdict ${verdict}` }, verdict),
      element("span", { className: "title" }, id),
      element("span", { className: "tally" }, kind !== "valid" && kind)));
    item.dataset.example = JSON.stringify([operator.op, id]);
    section.append(item);
    item.open = id === state.case;
  }
  const rest = cases.slice(count);
  if (!rest.length) return;
  const more = element("button", { type: "button" }, `Show more (${rest.length.toLocaleString("en")} left)`);
  more.onclick = () => {
    const last = more.previousElementSibling;
    more.remove();
    appendCases(section, rest, state);
    last.nextElementSibling.querySelector("summary").focus();
  };
  section.append(more);
}

// Gives an opened finding or case its content, once.
function fillItem(item) {
  if (item.dataset.example && !fillings.has(item)) {
    const complain = (error) => item.append(element("p", { className: "caveats" }, error.message));
    fillings.set(item, loadItem(item).catch(complain));
  }
  return fillings.get(item);
}

async function loadItem(item) {
  const [op, id] = JSON.parse(item.dataset.example);
  const operator = await loadOperator(op);
  const result = await loadResult(operator.lines[operator.ids.indexOf(id)]);
  const url = operator.specification[result.version];
  if (!item.dataset.id) return item.append(element("div", { className: "case" }, ...caseParts(result, url)));
  const body = item.querySelector(".case");
  const shrunk = JSON.parse(item.dataset.shrunk ?? "null");
  const whole = address({ view: "cases", op, case: id });
  body?.querySelector(".cases").before(...findingParts(result, url, shrunk, whole));
  if (item.dataset.command) body.append(command("Run all its cases again", JSON.parse(item.dataset.command)));
}
