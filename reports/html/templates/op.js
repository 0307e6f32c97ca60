// An op's section: its grids of opsets, and the plots of the selected cells.
const Op = (() => {
  const { data } = Cells;
  const packed = new Map(data.errors);
  const draw = figures(data.scales, data.backends);
  const among = (names, cells, key) => names.filter((name) => cells.some((cell) => cell[key] === name));

  // It keeps the cells that are not selected, dimmed, since they are the way to them.
  function grid(backend, cells, selected) {
    const opsets = [...new Set(cells.map((cell) => cell.opset))].sort((a, b) => a - b);
    const place = (dtype, opset) => {
      const cell = cells.find((each) => each.dtype === dtype && each.opset === opset);
      if (!cell) return element("td", {});
      const link = Cells.link([cell], { backend, dtype, opset, status: "" }, cell.status === "unsupported" ? "" : cell.programs || "");
      return element("td", selected.includes(cell) ? { ariaCurrent: View.isNarrowed() ? "true" : null } : { className: "aside" }, link);
    };
    const rows = among(data.dtypes, cells, "dtype").map((dtype) => element("tr", {}, element("th", { scope: "row" }, dtype), ...opsets.map((opset) => place(dtype, opset))));
    const head = element("tr", {}, element("th", { scope: "row" }, "opset"), ...opsets.map((opset) => element("th", { scope: "col" }, opset ?? "n/a")));
    const table = element("table", {}, element("caption", {}, backend), element("thead", {}, head), ...rows);
    asOneStop(table);
    return element("div", { className: "scroll" }, table);
  }

  // A plot has one dtype, and one of them has one backend: the first selected, and that where most is wrong.
  function plotted(op) {
    const ran = Cells.selected(op).filter((cell) => cell.status !== "unsupported");
    const [dtype, ...others] = among(data.dtypes, ran, "dtype");
    const cells = ran.filter((cell) => cell.dtype === dtype), worst = Cells.gravest(cells);
    return { dtype, others, backends: among(data.backends, cells, "backend"), backend: cells.find((cell) => cell.status === worst)?.backend };
  }

  function caption(section) {
    const { dtype, others, backends, backend } = plotted(section.dataset.op), opset = View.get("opset");
    const elsewhere = others.flatMap((other) => [" ", element("a", { href: View.address({ dtype: other, at: section.id }) }, other)]);
    section.querySelector(".plotted").replaceChildren(...(dtype ? [
      "Plotted: ", element("b", {}, dtype), ` on ${backends.length > 3 ? counted(backends.length, "backend") : backends.join(", ")}`,
      opset ? `, with the divergences of opset ${opset}. Conforming errors are kept for all opsets together.` : ", all opsets together.",
      ...(others.length ? [" Also:", ...elsewhere] : []),
    ] : ["No selected cell of this op ran."]));
    section.querySelector(".figures").hidden = !dtype;
    section.querySelector(".chosen").textContent = backend ?? "";
  }

  function show(section) {
    const op = section.dataset.op, cells = Cells.of(op), selected = Cells.selected(op);
    const grids = among(data.backends, cells, "backend").map((name) => grid(name, cells.filter((cell) => cell.backend === name), selected));
    section.querySelector(".grids").replaceChildren(...grids);
    if (packed.has(op)) caption(section);
  }

  // Results of an earlier release have no divergences by opset.
  const atOpset = (row, opset) => (opset && Object.keys(row.opsets).length ? { ...row, beyond: {}, not_finite: {}, ...row.opsets[opset] } : row);

  async function figure(op, target) {
    const bytes = Uint8Array.from(atob(packed.get(op)), (c) => c.charCodeAt(0));
    const errors = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
    const { dtype, backends, backend } = plotted(op);
    const rows = backends.flatMap((name) => errors.filter((row) => row.backend === name && row.dtype === dtype));
    return draw[target.dataset.plot](rows.map((row) => atOpset(row, View.get("opset"))), backend, target.clientWidth);
  }

  for (const section of all(".op")) {
    section.addEventListener("toggle", () => section.open && show(section));
    for (const target of all(".plot", section)) Plots.declare(target, () => figure(section.dataset.op, target));
  }
  return { show };
})();
