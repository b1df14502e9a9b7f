// Asks the sidecar every few seconds whether anything has happened, and if so brings the page up to date in place.
const PAUSE_MS = 2000;
const PATIENCE_MS = 5000;
const LONG_SILENCE_S = 15 * 60;
const pulse = document.getElementById("pulse");
let { version } = pulse.dataset;
let title = document.title;

async function get(path, patience = PATIENCE_MS) {
  // Not location.href, which may hold a password: fetch refuses those.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(patience) });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response;
}

const isSelected = (node) => !getSelection().isCollapsed && getSelection().getRangeAt(0).intersectsNode(node);
const specsOf = (figure) => figure.querySelector("script").textContent;
const keyOf = (node) => node.id || node.nodeName;

// Makes `old` like `fresh`, and touches only what differs, so that scroll positions, focus and open details stay.
// Selected text stays too. Returns whether that left anything out of date.
async function patch(old, fresh) {
  if (old === pulse) return false;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data && !isSelected(old)) old.data = fresh.data;
    return old.data !== fresh.data;
  }
  if (old.matches("figure")) return patchFigure(old, fresh);
  for (const name of ["class", "datetime"]) {
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  return patchChildren(old, fresh);
}

async function patchChildren(old, fresh) {
  const unclaimed = [...old.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    const at = unclaimed.findIndex((node) => keyOf(node) === keyOf(child));
    return [at < 0 ? null : unclaimed.splice(at, 1)[0], child];
  });
  unclaimed.forEach(discard);
  let [behind, next] = [false, old.firstChild];
  for (const [kept, child] of pairs) {
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
    if (kept) behind = (await patch(kept, child)) || behind;
    else if (child.querySelector?.("figure")) await window.drawCharts(child);
  }
  return behind;
}

// While a chart is drawn anew its box keeps its height, or all that is below it would jump.
async function patchFigure(old, fresh) {
  if (specsOf(old) !== specsOf(fresh)) {
    const box = old.querySelector(".chart");
    box.style.minHeight = `${box.offsetHeight}px`;
    old.querySelector("script").textContent = specsOf(fresh);
    await window.drawChart(old);
    box.style.minHeight = "";
  }
  return patch(old.querySelector("figcaption"), fresh.querySelector("figcaption"));
}

function discard(node) {
  for (const figure of node.querySelectorAll?.("figure") ?? []) figure.drawn?.finalize();
  node.remove();
}

async function redraw() {
  const html = await (await get("?scripts=false", 6 * PATIENCE_MS)).text();
  const page = new DOMParser().parseFromString(html, "text/html");
  const latest = page.getElementById("pulse").dataset.version;
  title = page.title;
  version = (await patch(document.querySelector("main"), page.querySelector("main"))) ? null : latest;
}

function ago(seconds) {
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["second", 1];
  return new Intl.RelativeTimeFormat("en").format(-Math.round(seconds / size), unit);
}

// A `worry` takes the state's place in the tab's title, since the state is then only the last that was known.
function say(text, worry) {
  if (!isSelected(pulse) || worry) pulse.textContent = text;
  pulse.classList.toggle("alarming", Boolean(worry));
  document.title = worry ? `${title.slice(0, title.lastIndexOf(":"))}: ${worry}` : title;
}

async function refresh() {
  try {
    const now = await (await get("pulse")).json();
    if (now.version !== version) await redraw();
    if (now.silence === null) say("Live. No row has come yet.");
    else say(`Live. The last row came ${ago(now.silence)}.`, now.silence > LONG_SILENCE_S && "no rows are coming");
  } catch (error) {
    say(`The sidecar does not answer (${error.message}), so this page is out of date.`, "not answering");
  }
  setTimeout(refresh, PAUSE_MS);
}
refresh();
