// The explorer. explorer.py writes the graph; every name goes into the page as a text node.
"use strict";

const $ = (id) => document.getElementById(id);
const { boxes, frames, arrows, arrays, caption, depth } = JSON.parse($("graph").textContent);
const view = { x: 0, y: 0, scale: 1, bounds: [0, 0, 1, 1] };
let selected = null; // the box whose numbers are in the side panel
let time = null; // the place in `timeline()` while the reader steps through the passes
let histograms = false;

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}
const button = (text, onclick) => Object.assign(make("button", "", text), { onclick });
const bars = (heights) => make("div", "bars", ...heights.map((height) =>
  Object.assign(make("div", ""), { style: `height: ${100 * height}%` })));

function tip(element, text) {
  element.onpointerleave = () => ($("tip").hidden = true);
  element.onpointermove = (event) => {
    Object.assign($("tip"), { textContent: text(event), hidden: !text(event) });
    $("tip").style.left = `${Math.min(event.clientX + 12, innerWidth - $("tip").offsetWidth)}px`;
    $("tip").style.top = `${event.clientY - $("tip").offsetHeight - 8}px`;
  };
}

// ---- What is on show: a closed module stands in for all that it holds.

const around = (x) => (x.frame === null ? [] : [...around(frames[x.frame]), frames[x.frame]]);
const standIn = (x) => x.around.find((frame) => frame.closed) ?? x;
const isLeaf = (x) => x.kind === "input" || x.kind === "parameter";
const shownBoxes = () => [...new Set(boxes.map(standIn))];
const picked = (record) => Object.entries(record.steps).every(([i, k]) => frames[i].step === k);
const current = (x) => x.records.find(picked) ?? x.records.at(-1);
const name = (x) => (x.result ? x.title : current(x).heading[0]);

function timeline() {
  const ops = [...new Set(boxes.filter((box) => !isLeaf(box)).map(standIn).reverse())];
  const backward = ops.filter((op) => current(op.result ?? op).rows.length > 1);
  return [...ops.reverse().map((op) => ({ op })), ...backward.map((op) => ({ op, back: true }))];
}

// ---- Words

function describe(box, grad) {
  const { heading, rows } = current(box.result ?? box);
  const marks = (box.inside ?? [box]).flatMap((x) => x.records.map((record) => record.mark));
  const [title, aside, formula] = box.result ? [`⊞ ${box.title}`, heading[1], ""] : heading;
  const shown = [...new Set(box.result ? marks : [current(box).mark])].filter(Boolean).slice(0, 4);
  return [
    make("div", "head", make("b", "", title), make("small", "", aside)),
    make("div", "", formula),
    ...rows.map(([label, lines], i) => make("div", i && grad === "" ? "row waiting" : "row",
      make("span", "", label), make("span", i ? "grad" : "", (i && grad) || lines.join("\n")))),
    make("small", "", box.note ?? ""),
    ...shown.map((mark) => make("div", "mark", mark.replaceAll("; ", "\n"))),
  ];
}

function write() {
  const moments = timeline(), now = moments[time], past = moments.slice(0, (time ?? Infinity) + 1);
  const computed = new Set(past.map((moment) => moment.op));
  const passed = new Set(past.filter((moment) => moment.back).map((moment) => moment.op));
  const live = arrows.filter((arrow) => arrow.from !== arrow.to && arrow.records.some(picked));
  for (const box of shownBoxes()) {
    // A gradient is whole once every op that uses the tensor has passed its share back.
    const uses = live.filter((arrow) => arrow.from === box && !arrow.loop && current(arrow).contribution);
    const arrived = uses.filter((arrow) => passed.has(arrow.to)).map((x) => current(x).contribution);
    let grad = `${arrived.length} of ${uses.length} shares`;
    if (!arrived.join().includes(" to ")) grad = [...arrived, "…"].join(" + ").replaceAll("+ -", "- ");
    if (!arrived.length) grad = "";
    if (!now || passed.has(box) || (uses.length && arrived.length === uses.length)) grad = null;
    box.element.replaceChildren(...describe(box, grad));
    box.element.classList.toggle("marked", !!box.element.querySelector(".mark"));
    box.element.classList.toggle("later", !!now && !isLeaf(box) && !computed.has(box));
    box.element.classList.toggle("now", now?.op === box);
    box.element.classList.toggle("back", !!now?.back);
    box.element.classList.toggle("selected", box === selected);
  }
  for (const arrow of arrows) {
    const { chain, stroke } = current(arrow), arrived = !now || passed.has(arrow.to);
    const { color, penwidth, style } = arrived ? stroke : { color: "#8793a0" };
    const dashes = { dotted: "2 4", dashed: "6 4" }[style] ?? "none";
    const active = live.includes(arrow), faint = now ? !computed.has(arrow.to) : false;
    arrow.element.style = `color: ${color}; stroke-width: ${penwidth ?? 1}; stroke-dasharray: ${dashes}`;
    arrow.element.setAttribute("class", active && now?.op === arrow.to
      ? `now ${now.back ? "back" : ""}` : faint || !active ? "later" : "");
    arrow.label.replaceChildren(...arrow.notes.map((note) => make("div", "", make("small", "", note))),
      ...chain.map((line, i) => make("div", arrived ? ["", "grad"][i] : "waiting", line)));
  }
  $("status").textContent = now ? narrate(now, live, moments)
    : "Click a tensor to see its numbers, or a module to open it. Drag to pan, scroll to zoom.\n" +
      "Step, or the arrow keys, goes through the forward pass and then the backward pass.";
  showDetails();
}

function narrate({ op, back }, live, moments) {
  const pass = moments.filter((moment) => moment.back === back);
  const start = `${back ? "Backward" : "Forward"} ${pass.findIndex((x) => x.op === op) + 1} of ${pass.length}`;
  const [label, lines] = current(op.result ?? op).rows[back ? 1 : 0] ?? ["", []];
  const shares = live.filter((arrow) => back && arrow.to === op && current(arrow).contribution).map((x) =>
    `${name(x.from).split(" = ")[0]} gets ${current(x).chain[1] ?? current(x).contribution}`);
  return `${start}: ${name(op)} has ${label} ${lines.join("; ")}\n${shares.slice(0, 4).join(";   ")}`;
}

// ---- Places. Graphviz laid out the open graph, and bands that closing has emptied are cut out.

const centred = ([x, y], { offsetWidth: w, offsetHeight: h }) => [x - w / 2, y - h / 2, x + w / 2, y + h / 2];
const within = ([x, y], [left, top, right, bottom]) => x > left && x < right && y > top && y < bottom;
function crosses(p, q, rect) { // whether the line from p to q is ever inside on both axes at once
  let [enter, leave] = [0, 1];
  for (let i = 0; i < 2; i++) {
    const s = (rect[i] - p[i]) / (q[i] - p[i]), t = (rect[i + 2] - p[i]) / (q[i] - p[i]);
    enter = Math.max(enter, Math.min(s, t));
    leave = Math.min(leave, Math.max(s, t));
  }
  return enter < leave;
}
const middle = (rect) => [(rect[0] + rect[2]) / 2, (rect[1] + rect[3]) / 2];
const range = (n) => [...Array(n).keys()];
const mix = (p, q, t) => p.map((value, i) => value + t * (q[i] - value));
const grown = ({ rect }) => rect.map((value, i) => value + (i < 2 ? -12 : 12));
const hull = (rects) => [0, 1, 2, 3].map((i) => (i < 2 ? Math.min : Math.max)(...rects.map((r) => r[i])));
const put = (element, rect) => Object.assign(element.style, { left: `${rect[0]}px`, top: `${rect[1]}px` });

// A map of one axis that shortens the gaps between the spans, and keeps the spans as they are.
function squeeze(spans, longest) {
  const gaps = [];
  let end = spans.sort((a, b) => a[0] - b[0])[0][0];
  for (const [low, high] of spans) {
    if (low - end > longest) gaps.push([end, low - end]);
    end = Math.max(end, high);
  }
  return (x) => gaps.reduce((y, [start, size]) =>
    y - Math.min(Math.max(x - start, 0), size) * (1 - longest / size), x);
}

function arrange() {
  for (const x of [...boxes, ...frames]) x.element.hidden = standIn(x) !== x || x.closed === false;
  for (const frame of frames) frame.border.hidden = standIn(frame) !== frame || frame.closed;
  for (const arrow of arrows) {
    [arrow.from, arrow.to] = [arrow.source, arrow.target].map((i) => standIn(boxes[i]));
    const inside = arrow.from === arrow.to && arrow.from.closed;
    arrow.element.setAttribute("display", inside ? "none" : "inline");
    arrow.label.hidden = inside || !arrow.at;
  }
  const stepping = time;
  time = null; // boxes are measured with all their text
  write();
  const shown = shownBoxes(), open = frames.filter((frame) => !frame.border.hidden).reverse();
  const labelled = shown.some((x) => x.closed) ? [] : arrows.filter((arrow) => arrow.at);
  for (const x of shown) x.element.style.minWidth = "";
  for (const x of shown) x.rect = centred((x.result ?? x).at, x.element);
  for (const x of shown) x.element.style.minWidth = `${x.rect[2] - x.rect[0]}px`;
  for (const x of shown.filter((x) => x.closed)) { // keep it where its frame was
    const [dx, dy] = [0, 1].map((i) => Math.max(x.area[i] - x.rect[i], 0) + Math.min(x.area[i + 2] - x.rect[i + 2], 0));
    x.rect = x.rect.map((value, i) => value + [dx, dy][i % 2]);
  }
  for (const x of labelled) x.rect = centred(x.at, x.label);
  const spans = [...shown, ...labelled].map((x) => x.rect);
  for (const frame of open) {
    const content = [...shown, ...open].filter((x) => frames[x.frame] === frame);
    const words = labelled.filter((x) => x.from.around.includes(frame) && x.to.around.includes(frame));
    const [left, top, right, bottom] = hull([...content, ...words].map((x) => x.rect));
    const { offsetWidth, offsetHeight } = frame.border.firstChild;
    frame.rect = [left - 8, top - offsetHeight - 5, Math.max(right + 8, left + offsetWidth), bottom + 8];
    spans.push([left - 8, frame.rect[1], left + offsetWidth, top], [right, bottom, right + 8, bottom + 8]);
  }
  const maps = [0, 1].map((i) => squeeze(spans.map((rect) => [rect[i], rect[i + 2]]), 30));
  const move = (numbers) => numbers.map((value, i) => maps[i % 2](value));
  for (const x of [...shown, ...labelled, ...open]) x.rect = move(x.rect);
  for (const x of shown) put(x.element, x.rect);
  for (const { border, rect } of open) {
    put(border, rect);
    Object.assign(border.style, { width: `${rect[2] - rect[0]}px`, height: `${rect[3] - rect[1]}px` });
  }
  const routes = arrows.filter((x) => x.from !== x.to || !x.from.closed).flatMap((x) => route(x, move, shown));
  view.bounds = hull([...[...shown, ...labelled, ...open].map((x) => x.rect), ...routes.map((p) => [...p, ...p])]);
  time = stepping;
  if (time !== null) write();
}

// The bends of a way past the other boxes: none if a straight line is clear, else to one side.
function detour({ from, to, loop }, shown) {
  const [a, b] = [middle(from.rect), middle(to.rect)];
  const across = Math.abs(a[0] - b[0]) > Math.abs(a[1] - b[1]) ? 1 : 0;
  const others = shown.filter((x) => x !== from && x !== to).map(grown);
  const isClear = (path) => path.slice(1).every((q, i) => !others.some((rect) => crosses(path[i], q, rect)));
  const aside = (by) => [0, 0.15, 0.85, 1].map((t) => mix(a, b, t).with(across, a[across] + by));
  const ways = range(12).flatMap((k) => [-1, 1].map((side) => aside(side * (loop ? -150 - 30 * k : 60 + 30 * k))));
  return [...(loop ? [] : [[]]), ...ways].find((way) => isClear([a, ...way, b]));
}

// Follow Graphviz's curve, unless the modules that it went round may be closed.
function route(arrow, move, shown) {
  const { from, to, points, element, label } = arrow;
  const own = shown.some((x) => x.closed) && from !== to && detour(arrow, shown);
  const way = (own || points.map(move)).filter((p) => !within(p, grown(from)) && !within(p, grown(to)));
  const edge = ({ rect }, toward) => { // where the line to `toward` leaves the box
    const centre = middle(rect), step = toward.map((value, i) => value - centre[i]);
    const t = Math.min(...step.map((value, i) => (rect[i + 2] - centre[i]) / Math.abs(value)));
    return centre.map((value, i) => value + t * step[i]);
  };
  const start = edge(from, from.closed || own ? way[0] ?? middle(to.rect) : move(points[0]));
  const end = edge(to, to.closed || own ? way.at(-1) ?? middle(from.rect) : move(points.at(-1)));
  const [x, y] = mix(way[0] ?? start, way.at(-1) ?? end, 0.5);
  put(label, own ? [x, y - label.offsetHeight / 2] : move(centred(arrow.at ?? start, label)));
  const last = way.at(-1) ?? start, angle = Math.atan2(end[1] - last[1], end[0] - last[0]);
  const behind = (turn, length) => [end[0] - length * Math.cos(angle + turn), end[1] - length * Math.sin(angle + turn)];
  const curves = way.map((p, i) => `Q${p} ${way[i + 1] ? mix(p, way[i + 1], 0.5) : behind(0, 8)}`);
  element.firstChild.setAttribute("d", `M${start} ${curves.join(" ")} L${behind(0, 7)}`);
  element.lastChild.setAttribute("d", `M${end} L${behind(0.42, 10)} L${behind(-0.42, 10)}Z`);
  return way;
}

// ---- Pan and zoom

function look(x, y, scale = view.scale) {
  Object.assign(view, { x, y, scale });
  $("world").style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
}

function centre(rect, scale) {
  const [x, y] = middle(rect);
  look($("view").clientWidth / 2 - scale * x, $("view").clientHeight / 2 - scale * y, scale);
}

const fitting = ([left, top, right, bottom]) => Math.min(1.3,
  ($("view").clientWidth - 24) / (right - left), ($("view").clientHeight - 24) / (bottom - top));
const fit = () => centre(view.bounds, Math.max(fitting(view.bounds), 0.02));

function zoom(factor, x = $("view").clientWidth / 2, y = $("view").clientHeight / 2) {
  const scale = Math.min(Math.max(view.scale * factor, 0.02), 4), ratio = scale / view.scale;
  look(x - (x - view.x) * ratio, y - (y - view.y) * ratio, scale);
}

// Move only if the rectangle is out of sight, or too small to read.
function bringIntoView(rect, least = 0.7) {
  const [left, top, right, bottom] = rect.map((value, i) => value * view.scale + [view.x, view.y][i % 2]);
  const inSight = left > 0 && top > 0 && right < $("view").clientWidth && bottom < $("view").clientHeight;
  if (!inSight || view.scale < least) centre(rect, Math.min(Math.max(view.scale, least), fitting(rect)));
}

$("view").onpointerdown = (down) => {
  if (down.target.closest("input")) return;
  const { x, y } = view;
  $("view").onpointermove = (event) => {
    const [dx, dy] = [event.clientX - down.clientX, event.clientY - down.clientY];
    if (!event.buttons) $("view").onpointermove = null;
    else if (Math.hypot(dx, dy) > 4) {
      $("view").setPointerCapture(event.pointerId); // so that the end of a drag is no click
      look(x + dx, y + dy);
    }
  };
};

$("view").onwheel = (event) => {
  if (parent !== window && !document.hasFocus() && !event.ctrlKey) return; // the notebook scrolls
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / 400), event.clientX, event.clientY - $("view").offsetTop);
};

// ---- The side panel

// Blue for -1, white for 0, red for 1. The square root keeps small entries visible.
const colour = (t) => (Number.isFinite(t)
  ? `rgb(${mix([255, 255, 255], t < 0 ? [33, 102, 172] : [200, 60, 20], Math.abs(t) ** 0.5)})` : "#444");
const short = (x) => `${Number(x.toPrecision(4))}`;

function heatMap({ shape, kept, bytes, entries }, slice) {
  const buffer = Uint8Array.from(atob(entries), (c) => c.charCodeAt(0)).buffer;
  const [rows, columns] = [1, 1, ...kept].slice(-2);
  const start = slice.reduce((sum, k, i) => sum * kept[i] + Math.min(k, kept[i] - 1), 0) * rows * columns;
  const numbers = new (bytes === 4 ? Float32Array : Float64Array)(buffer, start * bytes, rows * columns);
  const top = numbers.reduce((most, x) => (Number.isFinite(x) ? Math.max(most, Math.abs(x)) : most), 0);
  const width = Math.min(276 / columns, 69), height = Math.min(Math.max(width, 20 / rows), 180 / rows, 26);
  const canvas = make("canvas", ""), pen = canvas.getContext("2d");
  Object.assign(canvas, { width: 2 * width * columns, height: 2 * height * rows, style: `width: ${width * columns}px` });
  Object.assign(pen, { font: "22px Helvetica, Arial, sans-serif", textAlign: "center", textBaseline: "middle" });
  numbers.forEach((x, i) => {
    const [left, above] = [2 * width * (i % columns), 2 * height * Math.floor(i / columns)];
    pen.fillStyle = colour(x / (top || 1));
    pen.fillRect(Math.floor(left), Math.floor(above), Math.ceil(2 * width) + 1, Math.ceil(2 * height) + 1);
    pen.fillStyle = Math.abs(x) <= 0.45 * top ? "black" : "white";
    if (width > 50 && height > 13) pen.fillText(short(x), left + width, above + height, 2 * width - 6);
  });
  tip(canvas, ({ offsetX, offsetY }) => {
    const [row, column] = [[offsetY / height, rows], [offsetX / width, columns]]
      .map(([place, n]) => Math.min(Math.max(Math.floor(place), 0), n - 1));
    const index = [...slice, row, column].slice(-shape.length);
    return `${shape.length ? `[${index.join(", ")}] = ` : ""}${numbers[row * columns + column]}`;
  });
  const low = numbers.some((x) => x < 0 && x > -Infinity) ? -1 : 0, scale = make("div", "scale");
  scale.style.background = `linear-gradient(to right, ${range(21).map((k) => colour(low + (k / 20) * (1 - low)))})`;
  const part = `${kept}` === `${shape}` ? "" : `This page keeps only [${kept.map((n) => `:${n}`).join(", ")}]. The histogram counts all.`;
  return numbers.length > 1 || part ? [canvas, scale, ends(low * top, top), make("small", "", part)] : [canvas];
}

const ends = (low, high) => make("div", "head", make("small", "", short(low)), make("small", "", short(high)));

function histogram({ low, high, counts }) {
  const plot = bars(counts.map((n) => n && Math.max(n / Math.max(...counts), 0.02)));
  const edge = (i) => short(low * (1 - i / counts.length) + high * (i / counts.length));
  counts.forEach((n, i) => tip(plot.children[i], () => `${n} from ${edge(i)} to ${edge(i + 1)}`));
  return [plot, ends(low, high)];
}

function showDetails(asHistograms = histograms) {
  histograms = asHistograms;
  $("details").hidden = !selected;
  if (!selected) return;
  const record = current(selected), tensors = record.arrays.map((i) => arrays[i]);
  const [plots, kept] = [make("div", ""), (tensors[0] ?? tensors[1])?.kept.slice(0, -2) ?? []];
  const slice = (selected.slice ??= []);
  const plot = () => plots.replaceChildren(...record.rows.map(([label, lines], i) => {
    const array = tensors[i], at = kept.map((n, d) => Math.min(slice[d] ?? 0, n - 1));
    const picture = !array ? [] : histograms && array.counts ? histogram(array) : heatMap(array, at);
    return make("section", i ? "" : "value", make("h3", i ? "grad" : "", `${label}: ${lines.join("; ")}`),
      make("small", "", array?.spread ?? ""), ...picture);
  }));
  const pickers = kept.map((n, d) => make("label", "", `dim ${d}`, Object.assign(make("input", ""), {
    type: "number", min: 0, max: n - 1, value: slice[d] ?? 0,
    oninput(event) {
      slice[d] = Math.max(Math.floor(event.target.value), 0);
      plot();
    },
  })));
  const modes = ["Heat map", "Histogram"].map((text, i) =>
    Object.assign(button(text, () => showDetails(i > 0)), { ariaPressed: histograms === i > 0 }));
  const [title, aside, formula] = record.heading;
  $("details").replaceChildren(
    make("div", "head", make("b", "", title), make("small", "", aside), button("×", () => select(null))),
    make("div", "", formula), make("small", "", record.modules.join(" › ")),
    make("nav", "", ...(tensors.some((x) => x?.counts) ? modes : [])), ...(histograms ? [] : pickers), plots);
  plot();
}

// ---- What a reader does

function select(box) {
  const wasFitted = view.scale <= fitting(view.bounds), width = $("view").clientWidth;
  selected = box;
  write();
  if (wasFitted && fitting(view.bounds) > 0.7) return fit();
  look(view.x + ($("view").clientWidth - width) / 2, view.y); // the panel takes room, or gives it back
  if (box) bringIntoView(box.rect, 0);
}

function toggle(frame) {
  const [x, y] = middle(frame.rect);
  [frame.closed, time] = [!frame.closed, null];
  arrange();
  const [newX, newY] = middle(frame.rect); // it stays under the pointer
  look(view.x + (x - newX) * view.scale, view.y + (y - newY) * view.scale);
  if (fitting(view.bounds) >= Math.min(view.scale, 0.7)) fit();
  else bringIntoView(frame.rect, 0);
}

function closeFrom(level) {
  for (const frame of frames) frame.closed = frame.kind === "module" && frame.level >= level;
  time = null;
  arrange();
  fit();
}

function pickStep(loop, step) {
  loop.step = step;
  loop.heading.textContent = loop.title.replace(/\S+$/, (step + 1).toLocaleString("en"));
  loop.slider.value = loop.steps.indexOf(step);
  for (const frame of frames.filter((x) => x.kind === "module")) { // each layer has its own name
    frame.title = current(frame.result).modules[frame.level] ?? frame.title;
    frame.heading.textContent = `⊟ ${frame.title}`;
  }
}

function goTo(box, record) {
  for (const frame of box.around) frame.closed = false;
  for (const [i, step] of Object.entries(record.steps)) pickStep(frames[i], step);
  time = null;
  arrange();
  select(box);
  bringIntoView(box.rect);
}

function step(by) {
  const moments = timeline();
  time = (time ?? (by > 0 ? -1 : moments.length)) + by;
  if (!moments[time]) time = null;
  write();
  const op = moments[time]?.op, sources = arrows.filter((x) => x.to === op).map((x) => x.from.rect);
  if (op) bringIntoView([hull([op.rect, ...sources])].find((rect) => fitting(rect) > 0.7) ?? op.rect);
}

function search(turn) {
  const words = $("search").value.trim().toLowerCase();
  const matches = (record) => {
    const dotted = record.modules.filter((x) => x.includes(": ")).map((x) => x.split(": ")[0]).join(".");
    return words && [...record.heading, ...record.modules, dotted].join("\n").toLowerCase().includes(words);
  };
  const found = boxes.map((box) => [box, [current(box), ...box.records].find(matches)]).filter((x) => x[1]);
  const marked = new Set(found.flatMap(([box]) => [box, ...box.around]));
  for (const x of [...boxes, ...frames]) x.element.classList.toggle("found", marked.has(x));
  const place = found.findIndex(([box]) => box === selected) + 1;
  if (turn && found.length) goTo(...found[place % found.length]);
  if (words) $("status").textContent = `${found.length} found. ${found.length ? "Enter goes to the next." : ""}`;
}

// ---- Build the page

for (const x of [...frames, ...boxes]) {
  x.around = around(x);
  x.element = make("div", `box ${x.records ? x.kind : "group"}`);
  x.element.onclick = () => (x.records ? select(x) : toggle(x));
}
for (const frame of frames) {
  frame.inside = boxes.filter((box) => box.around.includes(frame));
  frame.result = frame.inside.findLast((box) => !isLeaf(box)) ?? frame.inside[0];
  frame.level = frame.around.filter((x) => x.kind === "module").length;
  frame.heading = frame.kind === "loop" ? make("b", "", frame.title) : button(`⊟ ${frame.title}`, () => toggle(frame));
  frame.border = make("div", `frame ${frame.kind}`, make("div", "title", frame.heading));
  if (frame.kind !== "loop") continue;
  frame.slider = Object.assign(make("input", ""), {
    type: "range", max: frame.steps.length - 1, value: frame.steps.indexOf(frame.step), ariaLabel: "Step of the loop",
    oninput() {
      pickStep(frame, frame.steps[frame.slider.value]);
      arrange();
    },
  });
  const skips = frame.steps.length <= frame.steps.at(-1) ? `\nThis page keeps ${frame.steps.length} of the steps.` : "";
  const plot = frame.bars.length ? [bars(frame.bars)] : [];
  tip(frame.border.firstChild, () => (frame.words + skips).trim());
  frame.border.firstChild.append(...plot, frame.slider);
}
for (const arrow of arrows) {
  $("arrows").insertAdjacentHTML("beforeend", '<g><path class="line" stroke="currentColor"/><path fill="currentColor"/></g>');
  [arrow.element, arrow.label] = [$("arrows").lastChild, make("div", "label")];
  tip(arrow.element, () => current(arrow).chain.join("\n") || (current(arrow).contribution && `grad ${current(arrow).contribution}`));
}
$("world").append(...frames.map((x) => x.border), ...[...frames, ...boxes].map((x) => x.element), ...arrows.map((x) => x.label));
$("key").append(...caption.map((line) => make("div", "", line)));
$("modules").hidden = !frames.some((frame) => frame.kind === "module");
const marks = new Map(boxes.flatMap((box) => box.records.map((record) => [record.mark, [box, record]])).reverse());
for (const [mark, place] of [...marks].reverse()) if (mark) $("marks").append(button(mark, () => goTo(...place)));

const actions = {
  next: () => step(1), previous: () => step(-1), finish: () => step(Infinity),
  open: () => closeFrom(Infinity), close: () => closeFrom(1),
  larger: () => zoom(1.3), smaller: () => zoom(1 / 1.3), fit,
};
for (const id in actions) $(id).onclick = actions[id];
$("search").oninput = () => search(false);
onkeydown = (event) => {
  if (event.key === "Enter" && event.target === $("search")) search(true);
  const action = { ArrowRight: "next", ArrowLeft: "previous", Escape: "finish" }[event.key];
  if (action && !event.target.closest("input")) actions[action]();
};

// Start with as many modules open as leave the text readable. A notebook may show the page late.
let started = false;
new ResizeObserver(() => {
  if (!innerWidth) return;
  if (started) return fit();
  started = true;
  if (depth !== null) return closeFrom(depth);
  const deepest = Math.max(1, ...frames.map((frame) => frame.level + 1));
  for (let level = 1; level <= deepest; level++) {
    closeFrom(level);
    if (view.scale < 0.7) return closeFrom(Math.max(level - 1, 1));
  }
}).observe(document.body);
