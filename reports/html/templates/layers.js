// Each configuration's layers: two charts, and a table that shows a page of rows at a time.
addEventListener("DOMContentLoaded", () => {
  const PAGE = 200;
  const LOOKS = { wrong: "fail", note: "known", pass: "pass", moved: "pass", "not judged": "unchecked" };
  const CHARTS = {
    share: { title: "error ÷ bound", told: (value) => `${value} times its bound`, limit: 1 },
    gathered: { title: "share of the largest value", told: (value) => `${value} of the tensor's largest value` },
  };
  const SERIES = [
    { name: "wrong", statuses: ["wrong"], colour: "bad", marker: "up", size: 10 },
    { name: "note", statuses: ["note"], colour: "warn", marker: "diamond", size: 8 },
    { name: "not judged", statuses: ["not judged"], colour: "faint", marker: "square", size: 5 },
    { name: "pass", statuses: ["pass", "moved"], colour: "link", marker: "circle", size: 4 },
  ];
  const shown = (x) => (x === null ? "–" : x >= 1e300 ? "NaN or inf" : x === 0 ? "0" : x >= 0.01 && x < 1000 ? x.toPrecision(2) : x.toExponential(1));

  function tableRow(row) {
    const line = document.createElement("tr");
    const texts = [row.at + 1, row.nodes.join(", "), row.kind, "", shown(row.share), shown(row.gathered)];
    texts.forEach((text, i) => Object.assign(line.insertCell(), { textContent: text, className: i % 4 === 0 || i === 5 ? "number" : "" }));
    const status = Object.assign(document.createElement("span"), { className: `status ${LOOKS[row.status]}`, textContent: row.status });
    line.cells[3].append(status, row.why ? ` ${row.why}` : "");
    if (row.place) line.cells[1].append(" ", Object.assign(document.createElement("small"), { textContent: row.place }));
    return line;
  }

  function figure(key, rows, choose) {
    const { title, told, limit } = CHARTS[key];
    const series = SERIES.map(({ statuses, ...style }) => {
      const own = rows.filter((row) => row[key] > 0 && statuses.includes(row.status));
      const text = own.map((row) => [`#${row.at + 1} ${row.nodes.join(", ").slice(0, 80)} (${row.kind})`, row.place, told(shown(row[key]))].filter(Boolean).join("\n"));
      return { ...style, x: own.map((row) => row.at + 1), y: own.map((row) => Math.min(Math.max(row[key], 1e-18), 1e9)), text };
    });
    const heights = [...series.flatMap((each) => each.y), ...(limit ? [limit, limit / 10] : [])];
    const range = [heights.reduce((a, b) => Math.min(a, b), 1e9) / 2, heights.reduce((a, b) => Math.max(a, b), 0) * 2];
    return {
      series, limit, choose: (number) => choose(number - 1),
      x: { title: "layer, in the order of execution", is_whole: true, range: [0, rows.length + 1] },
      y: { title, is_log: true, range },
    };
  }

  for (const section of document.querySelectorAll("section.layers:has(.tall)")) {
    const rows = JSON.parse(section.querySelector("script").textContent).map(([nodes, kind, status, share, gathered, why, place], at) => (
      { at, nodes, kind, status, share, gathered, why, place, text: `${nodes.join(" ")} (${kind}) ${place}`.toLowerCase() }));
    const [search, verdict, body, more, told, box] = ["input", "select", ".tall tbody", ".more", "output", ".tall"].map((s) => section.querySelector(s));
    let matching = rows;
    const extend = (count) => {
      body.append(...matching.slice(body.rows.length, count).map(tableRow));
      more.hidden = body.rows.length >= matching.length;
    };
    const filter = () => {
      const words = search.value.toLowerCase().split(/[\s,]+/);
      matching = rows.filter((row) => words.every((word) => row.text.includes(word)) && [row.status, ""].includes(verdict.value));
      told.textContent = matching.length ? `${matching.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} layers, in the order of execution` : "No layer matches.";
      body.replaceChildren();
      extend(PAGE);
    };
    const reveal = (at) => {
      search.value = verdict.value = "";
      filter();
      extend(at + PAGE);
      body.rows[at].ariaCurrent = "true";
      box.scrollTop = body.rows[at].offsetTop - box.clientHeight / 3;
      box.scrollIntoView({ block: "nearest" });
    };
    search.oninput = verdict.onchange = filter;
    more.onclick = () => extend(body.rows.length + PAGE);
    box.onscroll = () => box.scrollTop + 2 * box.clientHeight > box.scrollHeight && more.click();
    filter();
    for (const plot of section.querySelectorAll(".plot")) Plots.declare(plot, () => figure(plot.dataset.course, rows, reveal));
  }
});
