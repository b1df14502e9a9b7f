// Draws each <figure> from the specs inside it, at the width that it has, and again whenever that changes.
const figures = (root = document) => [...root.querySelectorAll("figure:has(.chart)")];
const room = (figure) => Math.floor(figure.querySelector(".chart").clientWidth);

function specOf(figure) {
  const specs = JSON.parse(figure.querySelector("script").textContent);
  const spec = figure.querySelector(".spread input")?.checked ? specs.spread : specs.plain;
  const width = room(figure);
  if (!width) return spec; // not on the page yet
  const params = spec.params.map((param) => (param.name === "room" ? { ...param, value: width } : param));
  return { ...spec, params, width, autosize: { type: "fit-x", contains: "padding" } };
}

async function draw(figure) {
  figure.drawn?.finalize();
  figure.drawnAt = room(figure);
  figure.drawn = await vegaEmbed(figure.querySelector(".chart"), specOf(figure), { renderer: "svg", actions: false });
}

async function fit(figure) {
  if (room(figure) && room(figure) !== figure.drawnAt) await draw(figure);
}

async function save(figure, format) {
  const title = figure.querySelector("h4").textContent;
  const { view, finalize } = await vegaEmbed(document.createElement("div"), { ...specOf(figure), title }, { actions: false });
  const link = document.createElement("a");
  link.href = await view.toImageURL(format, format === "png" ? 2 : 1);
  link.download = `${title.toLowerCase().match(/[\p{L}\p{N}]+/gu).join("-").slice(0, 80)}.${format}`;
  link.click();
  finalize();
}

// A page that brings in new figures calls drawCharts with the element that holds them, and drawChart for new specs.
window.drawChart = draw;
window.drawCharts = async (root = document) => {
  for (const figure of figures(root)) {
    await draw(figure);
    figure.querySelector(".spread input")?.addEventListener("change", () => draw(figure));
    for (const button of figure.querySelectorAll(".tools button")) {
      button.addEventListener("click", () => save(figure, button.value));
    }
    new ResizeObserver(() => requestAnimationFrame(() => fit(figure))).observe(figure);
  }
  document.body.dataset.drawn = "true";
};

// A finger cannot hover, so a tap says at the foot of the screen what pointing would, and a tap elsewhere clears it.
addEventListener("pointerup", ({ pointerType, target }) => {
  if (pointerType === "mouse") return;
  const tip = target.__data__?.tooltip ?? target.querySelector(":scope > title")?.textContent ?? "";
  const lines = typeof tip === "object" ? Object.entries(tip).map((pair) => pair.join(": ")) : [tip];
  document.getElementById("tapped").textContent = lines.join("\n");
});

// Paper has a width of its own, and nothing on it can be unfolded.
let unfolded = [];
addEventListener("beforeprint", () => {
  document.documentElement.classList.add("printing");
  unfolded = [...document.querySelectorAll("details:not([open])")];
  for (const details of unfolded) details.open = true;
  figures().forEach(fit);
});
addEventListener("afterprint", () => {
  document.documentElement.classList.remove("printing");
  for (const details of unfolded) details.open = false;
});

window.drawCharts();
