// The causes that the selection holds, with their counts and examples.
const Causes = (() => {
  const { data, matches } = Cells;
  const about = new Map(data.about.map((each, at) => [data.causes[at], each]));
  const allows = (key, values) => !values.length || values.some((value) => matches(key, value));
  const isSought = (cause, op) => Cells.isCauseFound(cause) || Cells.isOpFound(op);

  // The ops of a scope, or of a finding, that are selected.
  function opsIn(place, cause) {
    const isNear = matches("backend", place.backend) && allows("dtype", place.dtypes) && allows("opset", place.opsets);
    return isNear ? place.ops.filter((op) => matches("op", op) && isSought(cause, op)) : [];
  }

  // For each cause, the selected ops in which the run met it, or for which the ledger says that it holds.
  function selected(cells) {
    const found = new Map(data.causes.map((cause) => [cause, new Set()]));
    for (const [op, own] of Map.groupBy(cells, (cell) => cell.op)) {
      for (const cause of new Set(own.flatMap((cell) => cell.causes))) if (isSought(cause, op)) found.get(cause).add(op);
    }
    for (const [cause, { scopes }] of matches("status", "known") ? about : []) {
      for (const op of scopes.flatMap((scope) => opsIn(scope, cause))) found.get(cause).add(op);
    }
    return found;
  }

  function showFindings() {
    for (const section of all(".cause")) {
      const { findings } = about.get(section.id), count = findings.filter((place) => opsIn(place, section.id).length).length;
      section.querySelector(".found").textContent = count ? counted(count, "finding") : `no finding in this ${findings.length ? "selection" : "run"}`;
    }
    for (const each of all("[data-place]")) each.hidden = !opsIn(JSON.parse(each.dataset.place), each.closest(".cause").id).length;
    // Where the examples are of another backend or dtype, the table has the inputs of the selected ones.
    for (const exhibit of all(".exhibit")) {
      if (all(".example", exhibit).every((each) => each.hidden)) exhibit.querySelector(".members").open = true;
    }
  }

  function showCounts() {
    for (const count of all(".count")) {
      const every = all(".cause", count.closest("[data-members]")), shown = every.filter((each) => !each.hidden);
      count.textContent = shown.length < every.length ? `${number(shown.length)} of ${number(every.length)}` : every.length || "";
    }
    for (const totals of all(".op .totals")) {
      const section = totals.closest(".op"), causes = all(".causes li:not([hidden])", section).length;
      const cases = Cells.total(Cells.selected(section.dataset.op), "cases");
      totals.textContent = `${counted(cases, "case")} judged${causes ? ` · ${counted(causes, "cause")}` : ""}`;
    }
  }

  return { selected, showFindings, showCounts };
})();
