// Reads the search box. A query means what it means on the command line; the rest are words.

const TYPE_PARAMETER = /^([a-z]\d?|ts|tstorage|tind)$/;
const TYPE_ALIASES = new Map([["float", "float32"], ["double", "float64"], ["half", "float16"]]);
const QUERY = /^([\w.+*-]+(?:\/(?:\d+|\*)(?:\/[\w.+*-]+)?)?\/?)(?::(.*))?$/;
const PAIR = /^([\w.+-]+)=([\w.+()-]+)$/;
const operatorNames = new Map(settings.operators.map((op) => [op.toLowerCase(), op]));

// `typed` has every term as it was typed, and `words` those that are no part of the query.
function parseSearch(text = "") {
  const plain = text.toLowerCase().replace(/(^|\s)['"`]|['"`](?=\s|$)/g, " ");
  const search = { typed: plain.split(/\s+/).filter(Boolean), words: [], path: [], pairs: [], isQuery: false };
  const joined = plain.replace(/\s*=\s*/g, "=").replace(/,\s*(?=[^()]*\))/g, ".");
  for (const term of joined.split(/\s+/).filter(Boolean)) {
    if (settings.stored || !addToQuery(search, term)) search.words.push(term);
  }
  return search;
}

function addToQuery(search, term) {
  const [, path, listed = ""] = term.match(QUERY) ?? [null, "", term];
  const steps = path.split("/").filter(Boolean);
  const pairs = listed.split(",").filter(Boolean).map((it) => it.match(PAIR));
  const isKnown = steps[0] === "*" || operatorNames.has(steps[0]);
  if (pairs.includes(null) || (path && search.path.length)) return false;
  if (!isKnown && steps.length < 2 && !pairs.length) return false;
  if (path) search.path = steps;
  search.pairs.push(...pairs.map(([, name, value]) => `${name}=${valueInIds(name, value)}`));
  return (search.isQuery = true);
}

function valueInIds(name, value) {
  if (!TYPE_PARAMETER.test(name) || !/\(|\b(float|double|half)\b/.test(value)) return value;
  const words = value.split(/[().]+/).filter((it) => it && it !== "tensor");
  return words.map((it) => TYPE_ALIASES.get(it) ?? it).join(".");
}

function reachesOperator({ path: [wanted = "*"] }, op) {
  return wanted === "*" || wanted === op.toLowerCase();
}

// Of an id whose operator the query reaches.
function meetsQuery({ path: [, version = "*", generator = "*"], pairs }, id) {
  const [path, listed] = id.toLowerCase().split(":");
  const [, ownVersion, ownGenerator = ""] = path.split("/");
  const [name, variation] = ownGenerator.split(".");
  const generators = ["*", ownGenerator, ...(variation ? [`*.${variation}`, `${name}.*`, "*.*"] : [])];
  return (
    (version === "*" || Number(version) === Number(ownVersion)) &&
    generators.includes(generator) &&
    pairs.every((pair) => `,${listed},`.includes(`,${pair},`))
  );
}

// NAME=VALUE must stand whole, so that axis=1 does not find axis=10.
function hasWords(text, words) {
  if (!words.length) return true;
  const folded = text.toLowerCase();
  const isWhole = (word) => folded.split(/[\s,;:]+/).includes(word.replace(/[,;:]$/, ""));
  const isPair = (word) => !settings.stored && /^[\w.]+=[\w.+-]+[,;:]?$/.test(word);
  return words.every((word) => (isPair(word) ? isWhole(word) : folded.includes(word)));
}
