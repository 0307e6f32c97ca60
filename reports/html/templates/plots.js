// Draws each .plot when it comes into view, and again when the theme or its data changes.
const Plots = (() => {
  const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "star", "hexagon", "triangle-left", "triangle-right"];
  const DASHES = ["solid", "dash", "dot", "dashdot"];
  const sources = new Map(); // For each element, a function that gives its figure or a sentence.
  const visible = new Set();
  const current = new Set();
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

  // Plotly reads tags in its labels, and labels may be users' text.
  function asText(value) {
    if (typeof value === "string") return value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
    if (Array.isArray(value)) return value.map(asText);
    if (value === null || typeof value !== "object") return value;
    return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, k === "hovertemplate" ? v : asText(v)]));
  }

  function styled({ series, ...trace }, position) {
    const number = series ?? position;
    const colours = colour("series").split(/\s+/);
    const color = colours[number % colours.length];
    return {
      ...trace,
      marker: { color, symbol: SYMBOLS[number % SYMBOLS.length], ...trace.marker },
      line: { color, dash: DASHES[number % DASHES.length], ...trace.line },
    };
  }

  function themed(layout = {}) {
    const axis = { gridcolor: colour("rule"), zerolinecolor: colour("rule"), automargin: true, exponentformat: "e" };
    return {
      paper_bgcolor: colour("paper"),
      plot_bgcolor: colour("paper"),
      font: { color: colour("ink"), family: "system-ui, sans-serif", size: 12 },
      margin: { l: 10, r: 10, t: 28, b: 10 },
      modebar: { bgcolor: colour("paper"), color: colour("faint"), activecolor: colour("ink") },
      ...layout,
      xaxis: { ...axis, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
    };
  }

  const slot = document.getElementById("plotly");
  let loading;

  function load() {
    loading ??= new Promise((done) => {
      const script = document.createElement("script");
      if (slot.textContent) script.textContent = slot.textContent;
      else Object.assign(script, { src: slot.dataset.file, onload: done, onerror: done });
      document.head.append(script);
      if (slot.textContent) done();
    });
    return loading.then(() => Boolean(window.Plotly));
  }

  async function draw(element) {
    if (current.has(element)) return;
    current.add(element);
    let figure = await sources.get(element)();
    if (typeof figure !== "string" && !(await load())) figure = `No plot: it needs ${slot.dataset.file} beside this page. A run writes it there if plotly is installed.`;
    window.Plotly?.purge(element);
    const empty = typeof figure === "string";
    element.classList.toggle("empty", empty);
    element.textContent = empty ? figure : "";
    if (empty) return;
    const { data, layout } = asText(figure);
    const modeBarButtons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
    await Plotly.newPlot(element, data.map(styled), themed(layout), { responsive: true, displaylogo: false, modeBarButtons });
  }

  const observer = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) visible[isIntersecting ? "add" : "delete"](target);
    visible.forEach(draw);
  }, { rootMargin: "600px" });

  function declare(element, source) {
    sources.set(element, source);
    observer.observe(element);
  }

  function redraw() {
    current.clear();
    visible.forEach(draw);
  }

  for (const { parentElement, textContent } of document.querySelectorAll(".plot > script")) {
    declare(parentElement, () => JSON.parse(textContent));
  }
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  return { declare, redraw, colour };
})();
