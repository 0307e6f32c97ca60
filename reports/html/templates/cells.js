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
  const otherNames = new Map(data.names);
  const groups = { op: new Map(data.groups.op), backend: new Map(data.groups.backend) };
  const folded = (text) => text.toLowerCase().replaceAll(/[\s_-]/g, "");
  const spaced = (text) => ` ${text.toLowerCase().replaceAll(/[^\p{L}\p{N}]+/gu, " ").trim()}`;
  const words = data.about.map((about) => spaced(about.words));
  let latest = {};

  // An op is found by any part of one of its names, and a cause by the beginnings of its words.
  function search() {
    const query = View.get("q");
    if (query === latest.query) return latest;
    const part = folded(query.replace(/^(torch|aten|F|nn)[.:]+(\w+\.)*/, ""));
    const terms = query.split(/\s+/).map(spaced).filter((term) => term.trim());
    const ops = [...byOp.keys(), ...families.keys()].filter((op) => [op, families.get(op) ?? "", ...(otherNames.get(op) ?? [])].some((name) => folded(name).includes(part)));
    const causes = data.causes.filter((_, at) => terms.length && terms.every((term) => words[at]?.includes(term)));
    return (latest = { query, ops: new Set(ops), causes: new Set(causes) });
  }

  const isOpFound = (op) => !View.get("q") || search().ops.has(op);
  const isCauseFound = (cause) => search().causes.has(cause);
  const matches = (key, value) => !View.get(key) || View.get(key) === String(value) || Boolean(groups[key]?.get(View.get(key))?.includes(value));
  const isSelected = (cell) => ["op", "backend", "dtype", "status"].every((key) => matches(key, cell[key])) && (cell.opset === null || matches("opset", cell.opset));
  const of = (op) => byOp.get(op) ?? [];
  function selected(op) {
    const isFound = isOpFound(op);
    return of(op).filter((cell) => isSelected(cell) && (isFound || cell.causes.some(isCauseFound)));
  }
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

  return { data, ops: [...byOp.keys()], of, selected, matches, isOpFound, isCauseFound, gravest, total, link };
})();
