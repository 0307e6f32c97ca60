// Draws each .plot with Chart.js when it comes into view, and again when the theme or its data changes.
// plots.py says what a figure holds.
const Plots = (() => {
  // Each is a shape of Chart.js, and the degrees that it is turned by.
  const MARKERS = { circle: ["circle", 0], square: ["rect", 0], diamond: ["rectRot", 0], up: ["triangle", 0], down: ["triangle", 180], star: ["star", 0], rounded: ["rectRounded", 0], left: ["triangle", 270], right: ["triangle", 90], cross: ["crossRot", 0] };
  const DASHES = [[], [8, 5], [2, 4], [8, 4, 2, 4]];
  const STEPS = { straight: false, steps: "before", plateaus: "middle" };
  const sources = new Map(); // For each element, a function that gives its figure or a sentence.
  const charts = new Map();
  const visible = new Set();
  const current = new Set();
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  const cycled = (list, number) => list[number % list.length];
  const instant = (time) => Date.parse(`${time.replace(" ", "T")}Z`);
  const short = (value) => (value >= 1e-3 && value < 1e5 ? String(Number(value.toPrecision(3))) : value.toExponential(0).replace("+", ""));

  function dataset(series, position, figure) {
    const number = series.number ?? position;
    const ink = series.colour ? colour(series.colour) : cycled(colour("series").split(/\s+/), number);
    const [pointStyle, rotation] = MARKERS[series.marker] ?? cycled(Object.values(MARKERS), number);
    const radius = (at) => (series.sizes?.[at] ?? series.size ?? 7) / 2;
    return {
      label: series.name,
      data: series.x.map((x, at) => ({ x: figure.x.is_time ? instant(x) : x, y: series.y[at], text: series.text?.[at] })),
      showLine: series.line in STEPS, stepped: STEPS[series.line], borderDash: cycled(DASHES, series.dash ?? number),
      borderColor: ink, backgroundColor: `${ink}c0`, borderWidth: 1.6, clip: 10,
      pointStyle, rotation, pointRadius: series.sizes ? series.x.map((_, at) => radius(at)) : radius(), pointHoverRadius: 6, pointHitRadius: 8,
    };
  }

  // Whole decades, or 1, 2 and 5 of each where there are few.
  function decades({ min, max }) {
    const [low, high] = [Math.floor(Math.log10(min)), Math.ceil(Math.log10(max))], every = Math.ceil((high - low) / 8) || 1;
    const powers = Array.from({ length: high - low + 1 }, (_, i) => low + i).filter((power) => power % every === 0);
    const values = powers.flatMap((power) => (high - low > 3 ? [1] : [1, 2, 5]).map((digit) => Number(`${digit}e${power}`)));
    return values.filter((value) => value >= min && value <= max).map((value) => [value, short(value)]);
  }

  function axis({ title, is_log, is_time, is_whole, range, ticks, suffix = "" }, values) {
    const scale = {
      type: is_log ? "logarithmic" : "linear", min: range?.[0], max: range?.[1],
      title: { display: true, text: title, color: colour("ink") },
      grid: { color: colour("rule") }, border: { color: colour("rule") },
      ticks: { color: colour("ink"), precision: is_whole ? 0 : undefined, autoSkip: !ticks, maxRotation: ticks ? 50 : 0 },
    };
    if (is_time) {
      const times = [...new Set(values)].sort(), [first, last] = [times[0], times.at(-1)].map(instant), margin = (last - first) / 20 || 1;
      Object.assign(scale, { min: first - margin, max: last + margin });
      ticks = times.map((time) => [instant(time), time.slice(0, last - first > 864e5 ? 10 : 16)]);
    }
    if (is_log && !range) {
      const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
      Object.assign(scale, { min: low / 1.6, max: high * 1.6 });
    }
    if (is_log) ticks ??= decades(scale);
    if (!ticks) return scale;
    const labels = new Map(ticks);
    scale.afterBuildTicks = (built) => { built.ticks = ticks.map(([value]) => ({ value })); };
    scale.ticks.callback = (value) => labels.get(value) + suffix;
    return scale;
  }

  // A line at this height, and a tint above it.
  const limit = (height) => ({
    id: "limit",
    beforeDatasetsDraw({ ctx, chartArea: { left, top, width }, scales }) {
      const y = scales.y.getPixelForValue(height);
      ctx.save();
      Object.assign(ctx, { fillStyle: colour("bad-tint"), globalAlpha: 0.45 }).fillRect(left, top, width, y - top);
      Object.assign(ctx, { fillStyle: colour("ink"), globalAlpha: 1 }).fillRect(left, y - 0.75, width, 1.5);
      ctx.restore();
    },
  });

  function chart(canvas, figure) {
    const shown = figure.series.filter((series) => series.x.length);
    const tooltip = {
      usePointStyle: true,
      filter: ({ raw }, at) => Boolean(raw.text) && at < 8,
      callbacks: { title: () => "", label: ({ raw, dataset }) => `${dataset.label}: ${raw.text}`.split("\n") },
    };
    return new Chart(canvas, {
      type: "scatter",
      data: { datasets: shown.map((series) => dataset(series, figure.series.indexOf(series), figure)) },
      plugins: figure.limit === undefined ? [] : [limit(figure.limit)],
      options: {
        animation: false, maintainAspectRatio: false, locale: "en", layout: { padding: { right: 10 } },
        interaction: { mode: "nearest", intersect: true },
        onClick: (_, [hit], { data }) => hit && figure.choose?.(data.datasets[hit.datasetIndex].data[hit.index].x),
        scales: Object.fromEntries(["x", "y"].map((key) => [key, axis(figure[key], shown.flatMap((series) => series[key]))])),
        plugins: { tooltip, legend: { align: "start", labels: { color: colour("ink"), usePointStyle: true, boxHeight: 7 } } },
      },
    });
  }

  const slot = document.getElementById("chartjs");
  let loading;

  function load() {
    loading ??= new Promise((done) => {
      const script = document.createElement("script");
      if (slot.textContent) script.textContent = slot.textContent;
      else Object.assign(script, { src: slot.dataset.file, onload: done, onerror: done });
      document.head.append(script);
      if (slot.textContent) done();
    });
    return loading.then(() => Boolean(window.Chart));
  }

  async function draw(element) {
    if (current.has(element)) return;
    current.add(element);
    let figure = await sources.get(element)();
    if (figure.series?.every((series) => !series.x.length)) figure = "There is no error to plot.";
    if (typeof figure !== "string" && !(await load())) figure = `No plot: it needs ${slot.dataset.file} beside this page.`;
    charts.get(element)?.destroy();
    charts.delete(element);
    const empty = typeof figure === "string";
    element.classList.toggle("empty", empty);
    element.textContent = empty ? figure : "";
    if (empty) return;
    const canvas = Object.assign(document.createElement("canvas"), { role: "img", ariaLabel: `A plot of ${figure.y.title} against ${figure.x.title}` });
    charts.set(element, chart(element.appendChild(canvas), figure));
  }

  const observer = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) visible[isIntersecting ? "add" : "delete"](target);
    visible.forEach(draw);
  }, { rootMargin: "100px" });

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
  return { declare, redraw };
})();
