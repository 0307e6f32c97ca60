// The run's cells, and those of them that the selection holds. Every part of the page follows these.
const Cells = (() => {
  const data = JSON.parse(document.getElementById("data").textContent);
  const byOp = new Map(data.cells.map(([op, rows]) => [
    op,
    rows.map(([backend, dtype, opset, status, cases, excused, programs, causes, graphs]) => (
      { op, backend: data.backends[backend], dtype, opset, status, cases, excused, programs, graphs, causes: causes.map((at) => data.causes[at]) }
    )),
  ]));
  const families = new Map(data.families);
  const [sections, gaps] = [".op", ".gaps"].map((kind) => new Map(all(kind).map((each) => [each.dataset.op ?? each.dataset.of, each.id])));
  const folded = (text) => text.toLowerCase().replaceAll(/[\s_-]/g, "");
  const matches = (key, value) => !View.get(key) || View.get(key) === String(value);
  const isFound = (op) => [op, families.get(op) ?? ""].some((name) => folded(name).includes(folded(View.get("q"))));
  const isSelected = (cell) => ["op", "backend", "dtype", "status"].every((key) => matches(key, cell[key])) && (cell.opset === null || matches("opset", cell.opset));
  const of = (op) => byOp.get(op) ?? [];
  const selected = (op) => (isFound(op) ? of(op).filter(isSelected) : []);
  const gravest = (cells) => data.statuses.find((status) => cells.some((cell) => cell.status === status));
  const total = (cells, key) => cells.reduce((sum, cell) => sum + cell[key], 0);

  // A link with the status of these cells. It leads to their plots and causes, or to why they did not run.
  function link(cells, place, ...content) {
    const status = gravest(cells), programs = total(cells, "programs"), op = cells[0].op;
    const at = (status === "unsupported" && gaps.get(op)) || sections.get(op);
    const behind = [`${number(total(cells, "cases"))} judged`, `${number(total(cells, "excused"))} excused`, programs && counted(programs, cells[0].graphs ? "graph" : "program")];
    const title = `${status}: ${behind.filter(Boolean).join(", ")}`;
    const isThin = programs === 1 && status !== "unsupported";
    const ariaLabel = `${[op, ...Object.values(place)].filter(Boolean).join(", ")}. ${title}`;
    return element("a", { className: `status ${status}${isThin ? " thin" : ""}`, href: View.address({ ...place, at }), title, ariaLabel }, ...content);
  }

  return { data, ops: [...byOp.keys()], of, selected, gravest, total, link };
})();
