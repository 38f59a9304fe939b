// Keeps the reader's place with each entry of the history, so that Back and a reload return to it.

history.scrollRestoration = "manual";
// While a view is being drawn, its place is not yet the reader's.
let isSettled = false;

function inView(selector) {
  return [...document.querySelectorAll(selector)].filter((it) => !it.closest("main > [hidden]"));
}

function rememberPlace() {
  if (!isSettled) return;
  const place = {
    top: scrollY,
    opened: inView("details").map((it) => it.open),
    boxes: inView(".scroll, .parts").map((it) => [it.scrollLeft, it.scrollTop]),
    focus: inView("a, summary").indexOf(document.activeElement),
    rows: inView(".case-row").length,
  };
  history.replaceState(place, "");
}

// `fill` gives an opened item its content, and so its height.
async function restorePlace(place, fill = () => {}) {
  const items = inView("details");
  items.forEach((item, position) => (item.open = place.opened[position] ?? item.open));
  await Promise.all(items.filter((it) => it.open).map(fill));
  inView(".scroll, .parts").forEach((box, position) => box.scrollTo(...(place.boxes[position] ?? [0, 0])));
  inView("a, summary")[place.focus]?.focus({ preventScroll: true });
  scrollTo(0, place.top);
}

for (const name of ["click", "scrollend"]) document.addEventListener(name, rememberPlace, true);
// An item opens only after its click has been handled.
document.addEventListener("click", ({ target }) => target.closest("summary, button") && setTimeout(rememberPlace));
