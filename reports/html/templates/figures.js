// An op's figures, from its rows of `errors`. Each gives a figure for plots.js, or a sentence in its place.
function figures({ steps, zero, edges, empty }, backends) {
  const decade = (level) => (level / steps) * Math.log10(2);
  const power = (exponent) => `${(10 ** (exponent - Math.floor(exponent))).toFixed(1)}e${Math.floor(exponent)}`;
  const written = (level) => (level <= zero ? "0" : power(decade(level)));
  const sorted = (table) => Object.entries(table).map(([key, value]) => [Number(key), value]).sort((a, b) => a[0] - b[0]);
  const NONE = "No error by magnitude is stored for this choice.";

  function edge(index) {
    const exponent = edges[index];
    if (exponent === undefined) return "0";
    return exponent >= -3 && exponent <= 12 ? String(2 ** exponent) : Math.min(2 ** exponent, Number.MAX_VALUE).toExponential(0).replace("+", "");
  }

  function bandName(band) {
    const size = Math.abs(band), sign = band < 0 ? "−" : "";
    if (band === empty) return "empty";
    if (size > edges.length) return band < 0 ? "−inf" : "inf or NaN";
    return size ? `${sign}${edge(size - 2)} to ${sign}${edge(size - 1)}` : "0";
  }

  // Only the bands that hold something get a place, so that a narrow dtype fills the axis too.
  function magnitudes(rows, mostTicks) {
    const keys = rows.flatMap((row) => Object.keys({ ...row.within, ...row.beyond, ...row.not_finite }));
    const bands = [...new Set(keys.map(Number))].sort((a, b) => a - b);
    const hasEmpty = bands.at(-1) === empty && bands.pop(); // It is no magnitude, and stands apart.
    const every = Math.ceil(bands.length / mostTicks), origin = Math.max(bands.findIndex((band) => band >= 0), 0);
    const ticks = bands.map((band, place) => [band, place]).filter(([, place]) => (place - origin) % every === 0);
    const apart = bands.length + Math.max(every, 1);
    if (hasEmpty) ticks.push([empty, apart]);
    const lower = (band) => (Math.abs(band) === 1 ? "tiny" : bandName(band).split(/ to | or /)[0]);
    const axis = {
      title: `${rows[0].input} (bands of magnitude)`,
      ticks: ticks.map(([band, place]) => [place, lower(band)]),
      range: [-1, hasEmpty ? apart + 1 : bands.length],
    };
    return { axis, place: (band) => (band === empty ? apart : bands.indexOf(band)) };
  }

  const points = (name, list, style) => ({ name, x: list.map((p) => p[0]), y: list.map((p) => p[1]), text: list.map((p) => p[2]), ...style });
  const described = (band, [, error, bound]) => `${bandName(band)}: error ${written(error)}, bound ${written(bound)}`;
  const special = (band, count) => `${bandName(band)}: NaN or inf in the result or the answer, ${count} elements`;

  function absolute(rows, backend, width) {
    const row = rows.find((each) => each.backend === backend);
    if (!row) return NONE;
    const { axis, place } = magnitudes([row], width / 55);
    if (!axis.ticks.length) return NONE;
    // Where an element diverges, the line and the only point are that element's.
    const worst = sorted({ ...row.within, ...row.beyond });
    const decades = (pairs) => pairs.flatMap(([, [, error, bound]]) => [error, bound]).filter((level) => level > zero).map(decade).sort((a, b) => a - b);
    // The axis leaves out the extreme tenths, which can be hundreds of decades away, but no divergence.
    const every = decades(worst), trim = Math.floor(every.length / 10);
    const kept = [...every.slice(trim, every.length - trim), ...decades(sorted(row.beyond))];
    const [low, high] = kept.length ? [Math.min(...kept) - 1, Math.max(...kept) + 1] : [-1, 1];
    const gap = Math.max(1, Math.ceil((high - low) / 7));
    const [first, last] = [Math.floor(low / gap), Math.ceil(high / gap)];
    const ticks = Array.from({ length: last - first + 1 }, (_, i) => (first + i) * gap);
    const labelled = ticks.map((t, i) => [t, `${i === 0 ? "≤" : i === ticks.length - 1 ? "≥" : ""}1e${t}`]);
    const [bottom, top] = [(first - 0.7) * gap, (last + 0.7) * gap];
    const height = (level) => (level <= zero ? bottom : Math.min(Math.max(decade(level), first * gap), last * gap));
    const drawn = (pairs, column) => pairs.map(([band, levels]) => [place(band), height(levels[column]), described(band, levels)]);
    return {
      series: [
        points("bound", drawn(worst, 2), { line: "plateaus", colour: "ink", size: 0 }),
        points("conforms", drawn(worst.filter(([band]) => !(band in row.beyond)), 1), { number: 0, size: 5 }),
        points("diverges", drawn(sorted(row.beyond), 1), { colour: "bad", marker: "up", size: 9 }),
        points("NaN or inf", sorted(row.not_finite).map(([band, n]) => [place(band), top, special(band, n)]), { colour: "bad", marker: "cross", size: 9 }),
      ],
      x: axis,
      y: { title: "absolute error", range: [bottom - gap / 3, top + gap / 3], ticks: [[bottom, "0"], ...labelled, [top, "NaN, inf"]] },
    };
  }

  function shares(rows, backend, width) {
    if (!rows.length) return NONE;
    const { axis, place } = magnitudes(rows, width / 55);
    if (!axis.ticks.length) return NONE;
    // Decades above the bound are drawn half as tall as those below, where the detail is.
    const height = (share) => (share <= zero ? -3.6 : share <= 0 ? Math.max(decade(share), -3) : Math.min(decade(share), 6) / 2 + 0.04);
    const series = rows.map((row, i) => {
      const x = (band) => place(band) + (0.7 * (i + 0.5)) / rows.length - 0.35;
      const finite = [...sorted(row.within), ...sorted(row.beyond)].map(([band, pair]) => [x(band), height(pair[0]), described(band, pair)]);
      const others = sorted(row.not_finite).map(([band, n]) => [x(band), 3.6, special(band, n)]);
      return points(row.backend, [...finite, ...others], { number: backends.indexOf(row.backend) });
    });
    const ticks = [[-3.6, "exact"], [-3, "≤0.001"], [-2, "0.01"], [-1, "0.1"], [0, "bound"], [1.04, "100"], [2.04, "1e4"], [3.04, "≥1e6"], [3.6, "NaN, inf"]];
    return { series, x: axis, y: { title: "error / bound", range: [-4, 4], ticks }, limit: 0 };
  }

  function ulps(rows) {
    const series = rows.filter((row) => Object.keys(row.ulps).length).map((row) => {
      const counts = sorted(row.ulps), total = counts.reduce((sum, [, count]) => sum + count, 0);
      const curve = [];
      let left = total;
      for (const [key, count] of counts) {
        const ulp = Math.max(Math.min(2 ** (key / 4), row.worst_ulp), 1 / 16);
        const share = (left - count || left) / total; // A log axis has no 0 for the last point.
        curve.push([ulp, 100 * share, `${(left -= count).toLocaleString("en")} of ${total.toLocaleString("en")} above ${ulp.toPrecision(3)} ULP`]);
      }
      const sizes = curve.map((_, i) => (i === curve.length - 1 ? 9 : i % 8 ? 0 : 7));
      return points(row.backend, curve, { line: "steps", number: backends.indexOf(row.backend), sizes });
    });
    if (!series.length) return "No element conformed.";
    return { series, x: { title: "error in ULP", is_log: true }, y: { title: "elements with a larger error", is_log: true, suffix: "%" } };
  }

  return { absolute, shares, ulps };
}
