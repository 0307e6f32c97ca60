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
      if (group.querySelector(".tall > noscript")) continue;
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

  // Most of the page waits in <noscript>, which a browser reads as plain text, until it is needed.
  function build(holder) {
    const waiting = holder.querySelector(":scope > noscript");
    if (!waiting) return false;
    waiting.outerHTML = waiting.textContent;
    Commands.adopt(holder);
    View.adopt(holder);
    return true;
  }

  const selected = () => Cells.ops.flatMap(Cells.selected);
  const buildNow = (holder) => build(holder) && narrow(selected());
  for (const cause of all(".cause")) cause.addEventListener("toggle", () => buildNow(cause));

  // A long table fills its box, so the page does not jump when it is built. A short one is built at once.
  const tables = all(".tall");
  for (const box of tables) new IntersectionObserver((changes) => changes.at(-1).isIntersecting && buildNow(box)).observe(box);
  const mayBeShort = (box) => View.isNarrowed() || box.dataset.rows < 300;

  View.start(() => {
    const cells = selected();
    [...all(".cause[open]"), ...tables.filter(mayBeShort)].forEach(build);
    showMatrix();
    showGraphs();
    narrow(cells);
    Causes.showCounts();
    showWhatWasNotRun();
    all("#squares").forEach(asOneStop);
    all(".op[open]").forEach(Op.show);
    document.getElementById("shown").textContent = `${number(cells.length)} of ${counted(Cells.ops.flatMap(Cells.of).length, "cell")}`;
    if (typeof Plots !== "undefined") Plots.redraw();
  });
})();
