// Each configuration's layers: two charts, and a table that shows a page of rows at a time.
(() => {
  const PAGE = 200, LEFT = 44, HEIGHT = 130, EDGE = 10;
  const LOOKS = { wrong: "fail", note: "known", pass: "pass", moved: "pass", "not judged": "unchecked" };
  const shown = (x) => (x === null ? "–" : x >= 1e300 ? "NaN or inf" : x === 0 ? "0" : x >= 0.01 && x < 1000 ? x.toPrecision(2) : x.toExponential(1));

  function tableRow(row) {
    const line = document.createElement("tr");
    const texts = [row.at + 1, row.nodes.join(", "), row.kind, "", shown(row.share), shown(row.gathered)];
    texts.forEach((text, i) => Object.assign(line.insertCell(), { textContent: text, className: i % 4 === 0 || i === 5 ? "number" : "" }));
    const status = Object.assign(document.createElement("span"), { className: `status ${LOOKS[row.status]}`, textContent: row.status });
    line.cells[3].append(status, row.why ? ` ${row.why}` : "");
    if (row.inside) line.cells[1].append(" ", Object.assign(document.createElement("small"), { className: "faint", textContent: row.inside }));
    return line;
  }

  function draw(svg, rows) {
    const key = svg.dataset.key, width = svg.clientWidth - LEFT - EDGE;
    const points = rows.filter((row) => row[key] > 0).map((row) => [row, Math.min(Math.max(Math.log10(row[key]), -18), 9)]);
    const logs = [...points.map(([, log]) => log), ...(key === "share" ? [0, -1] : [])];
    svg.closest("figure").hidden = !points.length;
    const high = Math.ceil(logs.reduce((a, b) => Math.max(a, b), -18)), low = Math.min(Math.floor(logs.reduce((a, b) => Math.min(a, b), 9)), high - 1);
    const x = (at) => LEFT + (width * (at + 0.5)) / rows.length, y = (log) => EDGE + ((HEIGHT - 2 * EDGE) * (high - log)) / (high - low);
    const rule = (log, look) => `<path class="${look}" d="M${LEFT} ${y(log)}h${width}"/>`;
    let body = "";
    for (let log = high; log >= low; log -= Math.ceil((high - low) / 5)) {
      body += `${rule(log, "rule")}<text x="0" y="${y(log) + 4}">${log ? `1e${log}` : 1}</text>`;
    }
    body += key === "share" ? rule(0, "limit") : "";
    for (const look of ["", "note", "wrong"]) {
      const own = points.filter(([row]) => (["note", "wrong"].includes(row.status) ? row.status : "") === look);
      body += `<path class="${look}" d="${own.map(([row, log]) => `M${x(row.at).toFixed(1)} ${y(log).toFixed(1)}h0`).join("")}"/>`;
    }
    svg.innerHTML = body; // Only numbers go into it.
  }

  for (const section of document.querySelectorAll("section.layers:has(.tall)")) {
    const rows = JSON.parse(section.querySelector("script").textContent).map(([nodes, kind, status, share, gathered, why, inside], at) => (
      { at, nodes, kind, status, share, gathered, why, inside, text: `${nodes.join(" ")} ${kind} ${inside}`.toLowerCase() }));
    const [search, verdict, body, more, told, box] = ["input", "select", ".tall tbody", ".more", "output", ".tall"].map((s) => section.querySelector(s));
    let matching = rows;
    const extend = (count) => {
      body.append(...matching.slice(body.rows.length, count).map(tableRow));
      more.hidden = body.rows.length >= matching.length;
    };
    const filter = () => {
      const words = search.value.toLowerCase().split(/\s+/);
      matching = rows.filter((row) => words.every((word) => row.text.includes(word)) && [row.status, ""].includes(verdict.value));
      told.textContent = matching.length ? `${matching.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} layers, in the order of execution` : "No layer matches.";
      body.replaceChildren();
      extend(PAGE);
    };
    const reveal = (at) => {
      search.value = verdict.value = "";
      filter();
      extend(at + PAGE);
      box.scrollTop = body.rows[at].offsetTop - box.clientHeight / 3;
    };
    search.oninput = verdict.onchange = filter;
    more.onclick = () => extend(body.rows.length + PAGE);
    box.onscroll = () => box.scrollTop + 2 * box.clientHeight > box.scrollHeight && more.click();
    filter();
    for (const svg of section.querySelectorAll("svg")) {
      new ResizeObserver(() => svg.clientWidth && draw(svg, rows)).observe(svg);
      svg.onclick = (event) => {
        const along = (event.clientX - svg.getBoundingClientRect().left - LEFT) / (svg.clientWidth - LEFT - EDGE);
        reveal(Math.min(Math.max(Math.floor(along * rows.length), 0), rows.length - 1));
      };
    }
  }
})();
