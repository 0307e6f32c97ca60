// The counts of generated graphs on each backend, in the selected cells.
function showGraphs() {
  const table = document.getElementById("graph-counts");
  if (!table) return;
  const names = all("[data-count]", table).map((heading) => heading.dataset.count);
  for (const row of all("[data-on]", table)) {
    const backend = row.dataset.on, cells = Cells.selected(table.dataset.op).filter((cell) => cell.backend === backend);
    row.hidden = !cells.length;
    if (row.hidden) continue;
    const counts = cells.map((cell) => cell.graphs);
    // Nodes that could not be judged outweigh the graphs that passed.
    const isIncomplete = counts.some((each) => each.is_incomplete) && ["pass", "known"].includes(Cells.gravest(cells));
    const told = isIncomplete ? cells.map((cell) => ({ ...cell, status: "unchecked" })) : cells;
    row.cells[1].replaceChildren(Cells.link(told, { backend }, Cells.gravest(told)));
    names.forEach((name, at) => (row.cells[at + 2].textContent = counts[0][name] === null ? "" : number(Cells.total(counts, name))));
  }
}
