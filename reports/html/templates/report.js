// Narrows the matrix, the causes, the ops, the tolerances and the gaps to the selection.
(() => {
  function square(backend, cells) {
    const [cases, programs] = ["cases", "programs"].map((key) => Cells.total(cells, key));
    const behind = cases ? element("small", {}, ` ${number(cases)}${programs ? `/${number(programs)}` : ""}`) : "";
    return Cells.link(cells, { backend }, Cells.gravest(cells), behind);
  }

  function showMatrix() {
    const columns = all("#squares [data-column]").map((heading) => heading.dataset.column);
    for (const row of all("#squares tr[data-op]")) {
      const cells = Cells.selected(row.dataset.op);
      columns.forEach((backend, i) => {
        const own = cells.filter((cell) => cell.backend === backend);
        row.cells[i + 1].replaceChildren(own.length ? square(backend, own) : "");
      });
    }
  }

  // An element says which cells it speaks of, and shows if one of those is selected.
  function narrow(cells) {
    const byOp = Map.groupBy(cells, (cell) => cell.op), met = new Set(cells.flatMap((cell) => cell.causes));
    for (const each of all("main [data-op], main [data-cause]")) {
      const { op, cause, backend, dtype } = each.dataset;
      const holds = (cell) => (cause ? cell.causes.includes(cause) : !backend || (backend === cell.backend && dtype === cell.dtype));
      each.hidden = View.isNarrowed() && !(op === undefined ? met.has(cause) : byOp.get(op)?.some(holds));
    }
    // A group goes with its last member. A list then says that it is empty.
    for (const group of all("[data-members]").reverse()) {
      const isEmpty = all(group.dataset.members, group).every((member) => member.hidden);
      const message = group.querySelector(":scope > .none");
      if (message) message.hidden = !isEmpty;
      else group.hidden = isEmpty;
    }
  }

  // In a narrow window the matrix has a box of its own, whose top can go under the bar.
  addEventListener("scroll", () => {
    const box = document.querySelector(".matrix"), free = Math.max(document.getElementById("bar").getBoundingClientRect().bottom, 0);
    box?.style.setProperty("--covered", `${Math.max(free - box.getBoundingClientRect().top, 0)}px`);
  }, { passive: true });

  // A long table is laid out only once it is on the screen or is searched, since that holds up the plots above it.
  for (const box of all(".tall").filter((each) => all("tr", each).length > 300)) {
    box.hidden = "until-found";
    new IntersectionObserver((changes) => changes.at(-1).isIntersecting && (box.hidden = false)).observe(box);
  }

  View.start(() => {
    const cells = Cells.ops.flatMap(Cells.selected);
    showMatrix();
    showGraphs();
    narrow(cells);
    all("#squares").forEach(asOneStop);
    all(".op[open]").forEach(Op.show);
    document.getElementById("shown").textContent = `${number(cells.length)} of ${counted(Cells.ops.flatMap(Cells.of).length, "cell")}`;
    if (typeof Plots !== "undefined") Plots.redraw();
  });
})();
