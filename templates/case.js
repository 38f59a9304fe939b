// Shows one case or finding. Whatever a backend said becomes a text node, and never markup.

function harmless(text) {
  const escape = (letter) => `\\u{${letter.codePointAt(0).toString(16)}}`;
  return String(text).replace(/(?![\n\t])\p{C}/gu, escape);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean).map((it) => (it instanceof Node ? it : harmless(it))));
  return made;
}

function windowsWord(text) {
  if (/^(-[\w-]*|[\w./\\][\w./\\:=+-]*)$/.test(text)) return text;
  const quoted = text.replace(/(\\+)("|$)/g, "$1$1$2").replaceAll('"', '""');
  return `"${quoted.replace(/[$`\u201c-\u201e]/g, "`$&")}"`;
}

function shellWord(text) {
  if (settings.windows) return windowsWord(text);
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
}

function valueParts(shown) {
  const parts = [`${shown.name}: ${shown.type}${shown.shape ? `[${shown.shape.join(", ")}]` : ""}`];
  if (shown.rule) return [...parts, `, ${shown.rule}\n`];
  if (shown.values) {
    const size = shown.shape.reduce((product, dimension) => product * dimension, 1);
    parts.push(shown.start ? ` from element ${shown.start} = {..., ` : " = {");
    shown.values.forEach((value, position) => {
      const differs = shown.differing?.includes(shown.start + position);
      parts.push(position ? ", " : "", differs ? element("mark", {}, value) : value);
    });
    parts.push(shown.start + shown.values.length < size ? ", ...}" : "}");
  }
  return [...parts, "\n", ...(shown.items ?? []).flatMap(valueParts)];
}

function block(heading, parts) {
  if (!parts?.some(Boolean)) return null;
  return element("div", {}, element("h3", {}, heading), element("pre", {}, ...parts));
}

function command(heading, text) {
  const line = element("pre", { tabIndex: 0, role: "group", ariaLabel: heading }, text);
  line.onfocus = () => getSelection().selectAllChildren(line);
  const button = element("button", { type: "button", title: `Copy the command: ${heading}`, ariaLive: "polite" }, "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(line.textContent);
      button.textContent = "Copied";
    } catch {
      // A page that is served without TLS has no clipboard.
      line.focus();
      button.textContent = "Press Ctrl+C";
    }
    setTimeout(() => (button.textContent = "Copy"), 3000);
  };
  return element("div", {}, element("h3", {}, heading), element("div", { className: "command" }, line, button));
}

function factsOf(result, url) {
  const facts = [
    `${result.verdict}${result.stage ? ` at the stage "${result.stage}"` : ""}`,
    `opset ${result.opset}`,
    ...(result.kind === "valid" ? [] : [`${result.kind}: ${result.reason ?? ""}`]),
    ...(result.notes ?? []),
  ];
  return element("p", {}, facts.join(" · "), url && " · ",
    url && element("a", { href: url }, `specification of ${result.op} ${result.version}`));
}

function evidenceParts(evidence, modelHeading) {
  const values = (name) => evidence?.[name]?.flatMap(valueParts);
  return [
    block(modelHeading, [evidence?.model]),
    block("Inputs", values("inputs")),
    element("div", { className: "answers" }, block("Expected", values("expected")), block("Actual", values("actual"))),
  ];
}

function followUps(result) {
  const chosen = settings.stored
    ? `--cases ${shellWord(`${settings.stored}/${result.id}`)}`
    : shellWord(result.id);
  return [
    block("Traceback", [result.traceback]),
    block("The backend printed", [result.stderr]),
    command("Run it again", `onnx-conformance run ${chosen} ${settings.rerun}`),
    !settings.stored && (result.evidence?.model
      ? command("Write a reproducer", `onnx-conformance repro ${chosen} ${settings.repro}`)
      : command("Print its model and values", `onnx-conformance show ${chosen}`)),
  ];
}

function caseParts(result, url) {
  return [
    factsOf(result, url),
    block("What happened", [result.detail]),
    ...evidenceParts(result.evidence, "Model"),
    ...followUps(result),
  ].filter(Boolean);
}

// The shrunk model says all that the example's would, so that one is left to the link `whole`.
function findingParts(example, url, shrunk, whole) {
  const named = [element("a", { href: whole }, example.id)];
  if (!shrunk) return [block("Smallest case", named), ...caseParts(example, url)];
  return [
    block("What happened", [shrunk.detail]),
    ...evidenceParts(shrunk, "Shrunk model"),
    block("A case that shows it", named),
    factsOf(example, url),
    ...followUps(example),
  ].filter(Boolean);
}
