// The heat maps: their cells as links, and the arrow keys.

const CELL_REMARKS = {
  pass: "",
  partial: "; worst verdict: unsupported",
  "no-opset": "; the backend lacks this opset altogether",
  untold: "; this version runs, but never with the types or parameters of these cases",
};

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
    const op = settings.operators[cell.parentElement.dataset.operators];
    const value = headings[cell.cellIndex];
    const worst = CELL_REMARKS[cell.className] ?? `; worst verdict: ${cell.className}`;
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
