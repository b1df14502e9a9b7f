// Asks the sidecar how things stand, and swaps in a newly drawn <main> whenever rows have arrived.
const PAUSE_MS = 2000;
const PATIENCE_MS = 10000;
const pulse = () => document.getElementById("pulse");

async function get(path) {
  // Not location.href, which may hold a password: fetch refuses those.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response;
}

async function redraw() {
  const page = new DOMParser().parseFromString(await (await get("?scripts=false")).text(), "text/html");
  const stale = document.querySelector("main");
  const fresh = document.adoptNode(page.querySelector("main"));
  await window.drawCharts(fresh);
  for (const figure of stale.querySelectorAll("figure")) figure.drawn?.finalize();
  stale.replaceWith(fresh);
  document.title = page.title;
}

function ago(time) {
  const seconds = Math.max(0, (Date.now() - new Date(time)) / 1000);
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["second", 1];
  return new Intl.RelativeTimeFormat("en").format(-Math.round(seconds / size), unit);
}

async function refresh() {
  try {
    const status = await (await get("v1/status")).json();
    if (status.rows !== Number(pulse().dataset.rows)) await redraw();
    pulse().textContent = status.last_row_at ? `Live. The last row came ${ago(status.last_row_at)}.` : "Live. No row has come yet.";
    pulse().classList.remove("alarming");
  } catch (error) {
    pulse().textContent = `The sidecar does not answer (${error.message}), so this page is out of date.`;
    pulse().classList.add("alarming");
  }
  setTimeout(refresh, PAUSE_MS);
}
refresh();
