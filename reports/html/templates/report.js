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
    const byOp = Map.groupBy(cells, (cell) => cell.op), opsOf = Causes.selected(cells);
    const affected = new Set([...opsOf.values()].flatMap((ops) => [...ops]));
    function isShown(each) {
      const { op, cause, backend, dtype } = each.dataset;
      if (cause) return op === undefined ? opsOf.get(cause).size : opsOf.get(cause).has(op);
      if (each.matches(".op") && affected.has(op)) return true;
      return byOp.get(op)?.some((cell) => !backend || (backend === cell.backend && dtype === cell.dtype));
    }
    for (const each of all("main [data-op], main [data-cause]")) each.hidden = View.isNarrowed() && !isShown(each);
    Causes.showFindings();
    // A group goes with its last member. A list then says that it is empty.
    for (const group of all("[data-members]").reverse()) {
      const isEmpty = all(group.dataset.members, group).every((member) => member.hidden);
      const message = group.querySelector(":scope > .none");
      if (message) message.hidden = !isEmpty;
      else group.hidden = isEmpty;
    }
  }

  // An op that is missing from the matrix was not run there, which does not make it right.
  function showWhatWasNotRun() {
    const note = document.getElementById("not-at-opset"), opset = View.get("opset");
    if (!note) return;
    const ops = all("#squares tr[data-op]").map((row) => row.dataset.op).filter((op) => Cells.matches("op", op));
    const opsets = ops.map((op) => Cells.of(op).filter((cell) => cell.opset !== null && Cells.matches("backend", cell.backend)).map((cell) => String(cell.opset)));
    const missing = opsets.filter((own) => own.length && !own.includes(opset)).length;
    note.hidden = !opset || !missing;
    note.textContent = `This run did not try ${counted(missing, "op")} at opset ${opset}. A missing square does not mean that the op is right there.`;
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

  // A short one is laid out at once, or the page would jump as it came into view.
  function sizeTables() {
    for (const box of all(".tall")) if (!box.classList.toggle("long", all("tr:not([hidden])", box).length > 300)) box.hidden = false;
    document.body.classList.add("sized");
  }

  View.start(() => {
    const cells = Cells.ops.flatMap(Cells.selected);
    showMatrix();
    showGraphs();
    narrow(cells);
    sizeTables();
    Causes.showCounts();
    showWhatWasNotRun();
    all("#squares").forEach(asOneStop);
    all(".op[open]").forEach(Op.show);
    document.getElementById("shown").textContent = `${number(cells.length)} of ${counted(Cells.ops.flatMap(Cells.of).length, "cell")}`;
    if (typeof Plots !== "undefined") Plots.redraw();
  });
})();
