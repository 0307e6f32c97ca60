// The report's view: its filters, its open section and its plots. The address holds all of it.
(() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const data = JSON.parse(document.getElementById("data").textContent);
  const cellsOf = new Map(data.cells.map(([op, rows]) => [
    op, rows.map(([number, dtype, opset, status, cases, excused]) => ({ backend: data.backends[number], dtype, opset, status, cases, excused })),
  ]));
  const packed = new Map(data.errors);
  const anchors = new Map(all(".op").map((section) => [section.dataset.op, section.id]));
  const draw = figures(data.scales, data.backends);
  const gravest = (cells) => data.statuses.find((status) => cells.some((cell) => cell.status === status));
  const number = (count) => count.toLocaleString("en");
  let view = {};

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  // "#name" is short for "#at=name", so that links also work without this script.
  const parsed = (hash) => (hash.includes("=") ? Object.fromEntries(new URLSearchParams(hash.slice(1))) : { at: hash.slice(1) });
  const address = (changes) => `#${new URLSearchParams(Object.entries({ ...view, ...changes }).filter(([, value]) => value))}`;
  const matches = (key, value) => !view[key] || view[key] === String(value);

  function showMatrix() {
    let shown = 0, total = 0;
    for (const row of all("#squares tbody tr")) {
      const every = cellsOf.get(row.dataset.op) ?? [];
      const cells = every.filter((c) => matches("dtype", c.dtype) && matches("status", c.status) && (c.opset === null || matches("opset", c.opset)));
      shown += cells.length;
      total += every.length;
      row.hidden = !cells.length;
      data.backends.forEach((backend, i) => {
        const own = cells.filter((cell) => cell.backend === backend);
        row.cells[i + 1].replaceChildren(own.length ? square(row.dataset.op, backend, own) : "");
      });
    }
    document.getElementById("shown").textContent = `${number(shown)} of ${number(total)} cells`;
  }

  function square(op, backend, cells) {
    const status = gravest(cells), cases = cells.reduce((sum, cell) => sum + cell.cases, 0);
    const href = address({ at: anchors.get(op), on: backend, plot: "" });
    return element("a", { className: `status ${status}`, href }, status, cases ? element("small", {}, ` ${number(cases)}`) : "");
  }

  function showTolerances() {
    for (const row of all("#pairs tbody tr")) {
      row.hidden = !["op", "backend", "dtype"].every((key, i) => matches(key, row.cells[i].textContent));
    }
  }

  function grid(backend, cells) {
    const opsets = [...new Set(cells.map((cell) => cell.opset))].sort((a, b) => a - b);
    const place = (dtype, opset) => {
      const cell = cells.find((each) => each.dtype === dtype && each.opset === opset);
      if (!cell) return element("td", {});
      const title = `${cell.status}: ${number(cell.cases)} judged, ${number(cell.excused)} excused`;
      return element("td", { className: cell.status, title, ariaLabel: title });
    };
    const rows = data.dtypes.filter((dtype) => cells.some((cell) => cell.dtype === dtype))
      .map((dtype) => element("tr", {}, element("th", { scope: "row" }, dtype), ...opsets.map((opset) => place(dtype, opset))));
    const head = element("tr", {}, element("th", { scope: "row" }, "opset"), ...opsets.map((opset) => element("th", { scope: "col" }, opset ?? "n/a")));
    return element("div", { className: "scroll" }, element("table", {}, element("caption", {}, backend), element("thead", {}, head), ...rows));
  }

  // The dtype and backend to plot. Unless the view names them, those where most is wrong.
  function chosen(op) {
    const ran = cellsOf.get(op).filter((cell) => cell.status !== "unsupported");
    const dtypes = data.dtypes.filter((dtype) => ran.some((cell) => cell.dtype === dtype));
    const dtype = [view.plot, view.dtype].find((name) => dtypes.includes(name)) ?? dtypes[0];
    const cells = ran.filter((cell) => cell.dtype === dtype), worst = gravest(cells);
    const backends = data.backends.filter((backend) => cells.some((cell) => cell.backend === backend));
    const backend = backends.includes(view.on) ? view.on : cells.find((cell) => cell.status === worst)?.backend;
    return { plot: [dtype, dtypes], on: [backend, backends] };
  }

  function showOp(section) {
    const op = section.dataset.op, choice = chosen(op), grids = section.querySelector(".grids");
    for (const select of all("select", section)) {
      const [value, values] = choice[select.dataset.key];
      select.replaceChildren(...values.map((name) => new Option(name, name, false, name === value)));
    }
    if (grids.children.length) return;
    for (const backend of data.backends) {
      const cells = cellsOf.get(op).filter((cell) => cell.backend === backend);
      if (cells.length) grids.append(grid(backend, cells));
    }
  }

  async function figure(op, target) {
    const bytes = Uint8Array.from(atob(packed.get(op)), (c) => c.charCodeAt(0));
    const errors = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
    const { plot: [dtype], on: [backend] } = chosen(op);
    const rows = errors.filter((row) => row.dtype === dtype).sort((a, b) => data.backends.indexOf(a.backend) - data.backends.indexOf(b.backend));
    return draw[target.dataset.plot](rows, backend, target.clientWidth);
  }

  function show() {
    view = parsed(location.hash);
    for (const select of all("main > .filters select")) select.value = view[select.dataset.key] ?? "";
    showMatrix();
    showTolerances();
    all(".op[open]").forEach(showOp);
    if (typeof Plots !== "undefined") Plots.redraw();
    // So that a link which is copied or opened in a new tab keeps the view too.
    for (const [link, changes] of links) link.href = address({ at: "", ...changes });
  }

  function reveal() {
    const target = document.getElementById(view.at);
    if (!target) return;
    for (let details = target.closest("details"); details; details = details.parentElement.closest("details")) details.open = true;
    const focus = target.querySelector(":scope > summary") ?? Object.assign(target, { tabIndex: -1 });
    focus.focus({ preventScroll: true });
    target.scrollIntoView();
  }

  function change(changes) {
    history.replaceState(null, "", address(changes));
    show();
  }

  async function copy(block, button) {
    getSelection().selectAllChildren(block);
    getSelection().getRangeAt(0).setStartAfter(button);
    // Where the clipboard is refused, the text stays selected for the user to copy.
    button.textContent = await Promise.resolve().then(() => navigator.clipboard.writeText(block.lastChild.textContent)).then(() => "copied", () => "selected");
  }

  const links = all('a[href^="#"]:not(#squares td a)').map((link) => [link, parsed(link.hash)]);
  for (const select of all("select[data-key]")) {
    select.addEventListener("change", () => change({ [select.dataset.key]: select.value, at: select.closest(".op")?.id ?? (select.closest(".filters").nextElementSibling.querySelector("#pairs") ? "tolerances" : "") }));
  }
  for (const section of all(".op")) {
    section.addEventListener("toggle", () => section.open && showOp(section));
    for (const target of all(".plot", section)) Plots.declare(target, () => figure(section.dataset.op, target));
  }
  for (const block of all(".command")) {
    const button = element("button", { type: "button", onclick: () => copy(block, button) }, "copy");
    block.prepend(button);
  }
  // A link to the present address changes nothing, but must still lead to its place.
  addEventListener("click", (event) => event.target.closest("a")?.href === location.href && reveal());
  addEventListener("hashchange", () => { show(); reveal(); });
  show();
  reveal();
})();
