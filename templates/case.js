// Shows one case. Whatever a backend said becomes a text node, and never markup.

function harmless(text) {
  const escape = (letter) => `\\u{${letter.codePointAt(0).toString(16)}}`;
  return String(text).replace(/(?![\n\t])\p{C}/gu, escape);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean).map((it) => (it instanceof Node ? it : harmless(it))));
  return made;
}

function shellWord(text) {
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

function block(heading, parts, className = "") {
  if (!parts?.some(Boolean)) return null;
  return element("div", {}, element("h3", {}, heading), element("pre", { className }, ...parts));
}

async function caseView(entry) {
  const result = await loadResult(entry.line);
  const evidence = result.evidence ?? {};
  const values = (name) => evidence[name]?.flatMap(valueParts);
  const url = entry.specification[result.version];
  const chosen = settings.stored
    ? `--cases ${shellWord(`${settings.stored}/${result.id}`)}`
    : shellWord(result.id);
  const facts = [
    `${result.verdict}${result.stage ? ` at the stage "${result.stage}"` : ""}`,
    `opset ${result.opset}`,
    ...(result.kind === "valid" ? [] : [`${result.kind}: ${result.reason ?? ""}`]),
    ...(result.notes ?? []),
  ];
  return element(
    "div", { className: "case" },
    element("p", {}, facts.join(" · "), url && " · ",
      url && element("a", { href: url }, `specification of ${result.op} ${result.version}`)),
    block("What happened", [result.detail]),
    element("div", { className: "answers" },
      block("Expected", values("expected")), block("Actual", values("actual"))),
    block("Inputs", values("inputs")),
    block("Model", [evidence.model]),
    block("Traceback", [result.traceback]),
    block("The backend printed", [result.stderr]),
    block("Run it again", [`onnx-conformance run ${chosen} ${settings.rerun}`], "command"),
    !settings.stored && (evidence.model
      ? block("Write a reproducer", [`onnx-conformance repro ${chosen} ${settings.backend}`], "command")
      : block("Print its model and values", [`onnx-conformance show ${chosen}`], "command")),
  );
}
