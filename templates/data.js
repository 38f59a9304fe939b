// Loads the report's data files. Each is a script that hands its gzipped text to `deliver`.

const waiting = new Map();
const loaded = new Map();

function deliver(name, packed) {
  waiting.get(name)(packed);
}

function load(name, parse = (text) => text) {
  if (!loaded.has(name)) loaded.set(name, fetchPacked(name).then(unpack).then(parse));
  return loaded.get(name);
}

function fetchPacked(name) {
  return new Promise((resolve, reject) => {
    const path = `${settings.folder}/${name}.js`;
    waiting.set(name, resolve);
    const script = Object.assign(document.createElement("script"), { src: path });
    script.onerror = () => reject(new Error(`Cannot load ${path}. Keep that folder beside this page.`));
    document.head.append(script);
  });
}

function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function hasBit(digits = "", position) {
  const digit = digits[digits.length - 1 - (position >> 2)] ?? "0";
  return digit !== "0" && Boolean((parseInt(digit, 16) >> (position & 3)) & 1);
}

// An operator's cases. Each value of a filter has its rows as the bits of a hexadecimal number.
class Operator {
  constructor(op, { ids, lines, specification, filters }) {
    Object.assign(this, { op, ids, lines, specification });
    this.filters = new Map(Object.entries(filters).map(([name, column]) => [name, new Map(column)]));
  }

  has(name, value, row) {
    return hasBit(this.filters.get(name).get(value), row);
  }

  value(name, row) {
    return [...this.filters.get(name).keys()].find((value) => this.has(name, value, row));
  }

  rows(filters) {
    const sets = filters.map(([name, value]) => this.filters.get(name).get(value));
    return [...this.ids.keys()].filter((row) => sets.every((digits) => hasBit(digits, row)));
  }
}

function loadOperator(op) {
  return load(`operator-${settings.operators.indexOf(op)}`, (text) => new Operator(op, JSON.parse(text)));
}

async function loadResult(line) {
  const file = Math.floor(line / settings.resultsInFile);
  const lines = await load(`results-${file}`, (text) => text.split("\n"));
  return JSON.parse(lines[line % settings.resultsInFile]);
}
