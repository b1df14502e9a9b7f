// Asks the sidecar how things stand, and swaps in a newly drawn <main> whenever rows have arrived.
const PAUSE_MS = 2000;
const PATIENCE_MS = 10000;
const LONG_SILENCE_S = 15 * 60;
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

function ago(seconds) {
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["second", 1];
  return new Intl.RelativeTimeFormat("en").format(-Math.round(seconds / size), unit);
}

function say(text, { worrying }) {
  pulse().textContent = text;
  pulse().classList.toggle("alarming", worrying);
}

async function refresh() {
  try {
    const response = await get("v1/status");
    const status = await response.json();
    if (status.rows !== Number(pulse().dataset.rows)) await redraw();
    if (status.last_row_at) {
      // By the sidecar's clock, which the browser's may not agree with.
      const silence = Math.max(0, (new Date(response.headers.get("Date")) - new Date(status.last_row_at)) / 1000);
      say(`Live. The last row came ${ago(silence)}.`, { worrying: silence > LONG_SILENCE_S });
    } else {
      say("Live. No row has come yet.", { worrying: false });
    }
  } catch (error) {
    say(`The sidecar does not answer (${error.message}), so this page is out of date.`, { worrying: true });
  }
  setTimeout(refresh, PAUSE_MS);
}
refresh();
