// Draws the sections of fit_report.py. Each has a JSON script with the data that it plots.

const CONFIG = { responsive: true, displaylogo: false, scrollZoom: true };
const MAX_HOVER_LINES = 12;
// Plotly interprets HTML tags in text, and decodes entities.
const escapeText = (text) =>
  String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const formatValue = (value) =>
  value === null ? "missing" : typeof value === "number" ? value : escapeText(value);
const createAxis = (text, extra) => ({ title: { text }, automargin: true, ...extra });
// Ticks are placed by index, since Plotly would read a name such as "2020" as a number.
const createNameAxis = (names, extra) =>
  createAxis("", { tickvals: [...names.keys()], ticktext: names.map(escapeText), ...extra });

function plot(section, name, traces, layout) {
  const element = section.querySelector(`.${name}`);
  if (element) Plotly.react(element, traces, { margin: { t: 30 }, ...layout }, CONFIG);
}

function addSelect(section, name, labels, selectedIndex, redraw) {
  const select = section.querySelector(`select[name=${name}]`);
  select.append(...labels.map((label, index) => new Option(label, index)));
  select.selectedIndex = selectedIndex;
  select.addEventListener("change", redraw);
  return select;
}

function drawMap(section, data, shared) {
  const columns = [...shared.columns, data.error];
  const names = data.codes.map((_, index) => `code_${index + 1}`);
  const axes = [...data.codes];
  if (axes.length === 1) {
    axes.push(data.error.values);
    names.push(data.error.name);
  }
  const x = addSelect(section, "x", names, 0, draw);
  const y = addSelect(section, "y", names, 1, draw);
  const firstLabels = columns.findIndex((column) => column.kind === "labels");
  const initial = firstLabels < 0 ? columns.length - 1 : firstLabels;
  const color = addSelect(section, "color", columns.map((column) => column.name), initial, draw);

  function draw() {
    const column = columns[color.selectedIndex];
    const shown = [...new Set([column, data.error, ...columns])].slice(0, MAX_HOVER_LINES);
    const describe = (row) =>
      [
        ...(shared.rows ? [`<b>row ${shared.rows[row]}</b>`] : []),
        ...shown.map(({ name, values }) => `${escapeText(name)}: ${formatValue(values[row])}`),
      ].join("<br>");
    const createTrace = (rows, name, marker) => ({
      type: "scatter",
      mode: "markers",
      name,
      x: rows.map((row) => axes[x.selectedIndex][row]),
      y: rows.map((row) => axes[y.selectedIndex][row]),
      text: rows.map(describe),
      hoverinfo: "text",
      marker: { size: 6, opacity: 0.8, ...marker },
    });
    const allRows = [...column.values.keys()];
    const present = allRows.filter((row) => column.values[row] !== null);
    const missing = allRows.filter((row) => column.values[row] === null);
    const traces = [];
    if (column.kind === "numbers") {
      const values = present.map((row) => column.values[row]);
      const sorted = values.toSorted((a, b) => a - b); // a few outliers must not use up the scale
      const [cmin, cmax] = [0.01, 0.99].map((q) => sorted[Math.floor(q * sorted.length)]);
      const marker = { color: values, colorscale: "Viridis", showscale: true };
      const range = cmin < cmax ? { cmin, cmax } : {};
      traces.push({ ...createTrace(present, "", { ...marker, ...range }), showlegend: false });
    } else {
      const groups = [...Map.groupBy(present, (row) => column.values[row])];
      groups.sort((a, b) => b[1].length - a[1].length);
      const others = groups.splice(shared.maxLabels).flatMap(([, rows]) => rows);
      groups.sort((a, b) => String(a[0]).localeCompare(b[0], "en", { numeric: true }));
      traces.push(...groups.map(([label, rows]) => createTrace(rows, escapeText(label))));
      if (others.length) traces.unshift(createTrace(others, "(others)", { color: "#999" }));
    }
    if (missing.length) traces.unshift(createTrace(missing, "(missing)", { color: "#ccc" }));
    plot(section, "map", traces, {
      xaxis: createAxis(names[x.selectedIndex]),
      yaxis: createAxis(names[y.selectedIndex]),
      colorway: shared.palette,
      showlegend: true,
      legend: { orientation: "h", y: -0.15 },
      hovermode: "closest",
      height: 600,
    });
  }
  draw();
}

function drawVariance(section, { explained }) {
  const x = explained.map((_, index) => index + 1);
  let total = 0;
  const traces = [
    { type: "bar", name: "component", x, y: explained },
    { type: "scatter", name: "cumulative", x, y: explained.map((ratio) => (total += ratio)) },
  ];
  plot(section, "variance", traces, {
    xaxis: createAxis("component", x.length <= 20 ? { dtick: 1 } : {}),
    yaxis: createAxis("variance explained", { tickformat: ".0%", hoverformat: ".1%" }),
    height: 340,
  });
}

function drawLoadings(section, { loadings, loadingNames }) {
  const text = loadings.map(() => loadingNames.map(escapeText));
  const trace = { type: "heatmap", z: loadings, zmid: 0, colorscale: "RdBu", text };
  plot(section, "loadings", [{ ...trace, hovertemplate: "%{text}: %{z}<extra></extra>" }], {
    xaxis: createNameAxis(loadingNames),
    yaxis: createNameAxis(loadings.map((_, i) => `code_${i + 1}`), { autorange: "reversed" }),
    height: 200 + 24 * loadings.length,
  });
}

function drawTraversal(section, { traversals, positions }) {
  if (!traversals) return;
  const names = traversals.map((_, index) => `code_${index + 1}`);
  const select = addSelect(section, "component", names, 0, draw);
  function draw() {
    const traces = traversals[select.selectedIndex].map(({ name, changes, values }) => ({
      type: "scatter",
      name: escapeText(name),
      x: positions,
      y: changes,
      text: values.map((value) => `${escapeText(name)}: ${formatValue(value)}`),
      hoverinfo: "text",
    }));
    plot(section, "traversal", traces, {
      xaxis: createAxis(`percentile of ${names[select.selectedIndex]}`),
      yaxis: createAxis("change, in the unit of the errors"),
      showlegend: true,
      height: 400,
    });
  }
  draw();
}

function drawLearningCurves(section, { stages }) {
  const traces = stages.map(({ name, curve }) => ({ type: "scatter", name, y: curve }));
  plot(section, "learning", traces, {
    xaxis: createAxis("epoch"),
    yaxis: createAxis("validation loss", { type: "log" }),
    height: 340,
  });
}

const readJson = (element) => JSON.parse(element.textContent);
const sections = [...document.querySelectorAll("section")];
const sizeSelect = document.querySelector("select[name=size]");

function showSection() {
  const selected = sections[sizeSelect?.selectedIndex ?? 0];
  for (const section of sections) section.hidden = section !== selected;
  if (selected.dataset.drawn) return;
  selected.dataset.drawn = "true";
  const data = readJson(selected.querySelector("script"));
  drawMap(selected, data, readJson(document.getElementById("shared")));
  for (const draw of [drawVariance, drawLoadings, drawTraversal, drawLearningCurves]) {
    draw(selected, data);
  }
}

sizeSelect?.addEventListener("change", showSection);
showSection();
