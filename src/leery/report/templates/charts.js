// Draws each <figure> from the specs inside it. A page that replaces its figures calls this again.
window.drawCharts = async (root = document) => {
  for (const figure of root.querySelectorAll("figure:has(.chart)")) {
    const specs = JSON.parse(figure.querySelector("script").textContent);
    const spread = figure.querySelector(".spread input");
    const draw = async () => {
      figure.drawn?.finalize();
      figure.drawn = await vegaEmbed(figure.querySelector(".chart"), spread?.checked ? specs.spread : specs.plain, {
        renderer: "svg",
        scaleFactor: 2,
        actions: { export: true, source: false, compiled: false, editor: false },
      });
    };
    spread?.addEventListener("change", draw);
    await draw();
  }
  document.body.dataset.drawn = "true";
};
window.drawCharts();
