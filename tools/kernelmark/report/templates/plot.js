"use strict";

// Draws a Plot of charts/plot.py, whose tuples arrive as lists. Text goes in only as text nodes.

const WIDTH = 1200;
const MARGIN = { left: 68, right: 14, top: 10 };
const MOST_NARROW_WORDS = 9; // More ticks than this need half the width.
const DASHES = { "--": "6 4", ":": "1.5 3" };
const MARKS = {
  o: "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
  s: "m-3-3h6v6h-6z",
  D: "m0-4l4 4l-4 4l-4-4z",
  "^": "m0-4l4 7h-8z",
  v: "m0 4l4-7h-8z",
  "<": "m-4 0l7-4v8z",
  ">": "m4 0l-7-4v8z",
  P: "m-4-1h3v-3h2v3h3v2h-3v3h-2v-3h-3z",
  X: "m-4-2l2-2l6 6l-2 2zm6-2l2 2l-6 6l-2-2z",
  _: "m-5-.7h10v1.4h-10z",
};

function addShape(parent, tag, attributes, text = "") {
  const shape = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
  return shape;
}

// With `at`, which maps a value to a coordinate from `start` to `end`.
function placed([label, low, high, isLog, ticks, isWords], start, end) {
  const warp = isLog ? Math.log : (value) => value;
  const at = (value) => start + ((end - start) * (warp(value) - warp(low))) / (warp(high) - warp(low) || 1);
  return { label, ticks, isWords, start, end, at };
}

function drawAxes(svg, x, y) {
  const write = (left, top, anchor, text, angle = 0) =>
    addShape(svg, "text", { transform: `translate(${left} ${top}) rotate(${angle})`, "text-anchor": anchor }, text);
  for (const [value, text] of y.ticks) {
    addShape(svg, "path", { class: "grid", d: `M${x.start} ${y.at(value)}H${x.end}` });
    write(x.start - 6, y.at(value) + 4, "end", text);
  }
  for (const [value, text] of x.ticks) {
    addShape(svg, "path", { class: "grid", d: `M${x.at(value)} ${y.start}V${y.end}` });
    const label = write(x.at(value), y.start + (x.isWords ? 12 : 17), x.isWords ? "end" : "middle", "", x.isWords ? -45 : 0);
    text.split("\n").forEach((line, index) => addShape(label, "tspan", { x: 0, dy: index && 12 }, line));
  }
  addShape(svg, "path", { d: `M${x.start} ${y.end}V${y.start}H${x.end}`, fill: "none", stroke: "#1c1c1c" });
  write((x.start + x.end) / 2, y.start + 36, "middle", x.label);
  write(x.start - 52, (y.start + y.end) / 2, "middle", y.label, -90);
}

function drawSeries(svg, [label, color, marker, line, points], x, y) {
  const group = addShape(svg, "g", { class: "series", fill: color });
  const spots = (field) => points.map((point) => `${x.at(point[0])} ${y.at(point[field])}`);
  if (points[0].length > 2 && line) {
    addShape(group, "path", { d: `M${[...spots(2), ...spots(3).reverse()].join("L")}z`, opacity: 0.25 });
  } else if (points[0].length > 2) {
    const ends = spots(3);
    const d = spots(2).map((spot, index) => `M${spot}L${ends[index]}`);
    addShape(group, "path", { d: d.join(""), stroke: color, "stroke-width": 6, opacity: 0.25 });
  }
  const stroke = { fill: "none", stroke: color, "stroke-width": 1.6, "stroke-dasharray": DASHES[line] ?? "none" };
  if (line) addShape(group, "path", { d: `M${spots(1).join("L")}`, ...stroke });
  if (!marker) return;
  spots(1).forEach((spot, index) => {
    const mark = addShape(group, "path", { d: `M${spot}${MARKS[marker]}`, opacity: line ? 1 : 0.7 });
    addShape(mark, "title", {}, `${label}: ${points[index][1]}`);
  });
}

function drawLegend(caption, [label, color, marker, line]) {
  const entry = caption.appendChild(document.createElement("span"));
  const sample = addShape(entry, "svg", { viewBox: "0 0 26 12" });
  const stroke = { stroke: color, "stroke-width": 1.6, "stroke-dasharray": DASHES[line] ?? "none" };
  if (line) addShape(sample, "path", { d: "M0 6H26", ...stroke });
  if (marker) addShape(sample, "path", { d: `M13 6${MARKS[marker]}`, fill: color });
  entry.append(label);
}

function drawPlot(figure) {
  const [title, xScale, panels, height] = JSON.parse(figure.dataset.plot);
  const caption = figure.appendChild(document.createElement("figcaption"));
  caption.appendChild(document.createElement("b")).textContent = title;
  for (const series of panels[0][1]) drawLegend(caption, series);

  const { ticks, isWords } = placed(xScale);
  const longest = Math.max(0, ...ticks.flatMap(([, text]) => text.split("\n").map((line) => line.length)));
  const panelHeight = (height * WIDTH) / 12;
  const rowHeight = MARGIN.top + panelHeight + (isWords ? 34 + 5 * longest : 44);
  const columns = isWords && ticks.length > MOST_NARROW_WORDS ? Math.min(panels.length, 2) : panels.length;
  const viewBox = `0 0 ${WIDTH} ${rowHeight * Math.ceil(panels.length / columns)}`;
  const svg = addShape(figure, "svg", { viewBox, role: "img", "aria-label": title });
  const indent = isWords ? Math.max(0, 4.6 * longest - MARGIN.left) : 0; // For the first slanted word.
  const width = (WIDTH - indent) / columns;
  panels.forEach(([yScale, series], index) => {
    const left = indent + (index % columns) * width;
    const top = Math.floor(index / columns) * rowHeight + MARGIN.top;
    const x = placed(xScale, left + MARGIN.left, left + width - MARGIN.right);
    const y = placed(yScale, top + panelHeight, top);
    drawAxes(svg, x, y);
    for (const each of series) drawSeries(svg, each, x, y);
  });
}

