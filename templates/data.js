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

// An operator's cases, each with the values by which it can be filtered.
function loadOperator(op) {
  return load(`operator-${settings.operators.indexOf(op)}`, (text) => {
    const stored = JSON.parse(text);
    const cases = stored.ids.map((id, row) => ({
      id, line: stored.lines[row], specification: stored.specification, has: {},
    }));
    for (const [name, column] of Object.entries(stored.filters)) {
      for (const [value, rows] of column) {
        [...BigInt(rows).toString(2)].reverse().forEach((bit, row) => {
          if (bit === "1") (cases[row].has[name] ??= []).push(value);
        });
      }
    }
    return cases;
  });
}

async function loadResult(line) {
  const file = Math.floor(line / settings.resultsInFile);
  const lines = await load(`results-${file}`, (text) => text.split("\n"));
  return JSON.parse(lines[line % settings.resultsInFile]);
}
