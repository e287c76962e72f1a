// The graph that explorer.py wrote, and the words on it. Every name enters the page as a text node.
"use strict";

const $ = (id) => document.getElementById(id);
const { boxes, frames, arrows, arrays, places, caption, depth } = JSON.parse($("graph").textContent);
let selected = null; // the box whose numbers are in the panel
let time = null; // the place in `timeline()` while the reader steps through the passes

function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  element.append(...children);
  return element;
}
const button = (text, onclick) => make("button", { onclick }, text);
const bars = (heights) => make("div", "bars", ...heights.map((x) => make("div", { style: `height: ${100 * x}%` })));
const oneLine = (lines) => lines.join("; ").replaceAll(",;", ","); // A line that ends in a comma runs on.
const range = (n) => [...Array(n).keys()];
const mix = (p, q, t) => p.map((value, i) => value + t * (q[i] - value));
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

function tip(element, text) {
  element.onpointerleave = (event) => ($("tip").hidden ||= event.pointerType !== "touch");
  element.onpointermove = element.onpointerup = (event) => {
    const words = text(event);
    Object.assign($("tip"), { textContent: words, hidden: !words });
    $("tip").style.left = `${clamp(event.clientX + 12, 0, innerWidth - $("tip").offsetWidth)}px`;
    $("tip").style.top = `${event.clientY - $("tip").offsetHeight - 8}px`;
  };
}

// ---- What is on show. A closed module stands in for all that it holds.

const around = (x) => (x.frame === null ? [] : [...around(frames[x.frame]), frames[x.frame]]);
const standIn = (x) => x.around.find((frame) => frame.closed) ?? x;
const isLeaf = (x) => x.kind === "input" || x.kind === "parameter";
const shownBoxes = () => [...new Set(boxes.map(standIn))];
const isPicked = ({ steps }) =>
  Object.entries(steps).every(([i, k]) => frames[i].step === k || standIn(frames[i]).closed);

// The record for the steps on show. Another step's numbers never stand in for it.
const current = (x) => x.records.find(isPicked);
const currentTensor = (x) => current(x) ??
  { heading: [x.title ?? x.records[0].heading[0], "", ""], rows: [], note: "no numbers at this step", mark: "" };

// An op after a loop reads the same steps of it wherever the slider is.
const currentUse = (arrow) =>
  current(arrow) ?? (arrow.to.around.some((x) => x.kind === "loop") ? undefined : arrow.records.at(-1));

function timeline() {
  const ops = [...new Set(boxes.filter((box) => !isLeaf(box)).map(standIn).reverse())].filter(current);
  const backward = ops.filter((op) => current(op).rows.length > 1);
  return [...ops.reverse().map((op) => ({ op })), ...backward.map((op) => ({ op, back: true }))];
}

// ---- Words

// `grad` takes the place of the gradient while the backward pass has not yet completed it.
function describe(box, grad) {
  const { heading: [title, aside, formula], rows, note, mark, units } = currentTensor(box);
  const marks = box.inside ? box.inside.flatMap((x) => x.records.map((record) => record.mark.split(";")[0])) : [mark];
  return [
    make("div", "head", make("b", "", box.inside ? `⊞ ${title}` : title), make("small", "", aside)),
    make("div", "", formula),
    ...rows.map(([label, lines], i) => make("div", i && grad === "" ? "row waiting" : "row",
      make("span", "", label), make("span", i ? "grad" : "", (i && grad) || lines.join("\n")))),
    units?.length ? strip(units) : "",
    make("small", "", isLeaf(box) ? box.note : note),
    ...[...new Set(marks)].filter(Boolean).slice(0, 4).map((x) => make("div", "mark", x.replaceAll("; ", "\n"))),
  ];
}

function write() {
  const moments = timeline(), now = moments[time], past = moments.slice(0, (time ?? Infinity) + 1);
  const computed = new Set(past.map((moment) => moment.op));
  const passed = new Set(past.filter((moment) => moment.back).map((moment) => moment.op));
  for (const box of shownBoxes()) {
    // A gradient is complete once every op that uses the tensor has passed its contribution back.
    const uses = arrows.filter((x) => x.from === box && x.to !== box && !x.loop && current(x)?.grad);
    const arrived = uses.filter((arrow) => passed.has(arrow.to)).map((x) => current(x).grad[1]);
    let grad = `${arrived.length} of ${uses.length} contributions`;
    if (!arrived.join().includes(" to ")) grad = [...arrived, "…"].join(" + ").replaceAll("+ -", "- ");
    if (!arrived.length) grad = "";
    if (!now || passed.has(box) || (uses.length && arrived.length === uses.length)) grad = null;
    box.element.replaceChildren(...describe(box, grad));
    const classes = {
      marked: box.element.querySelector(".mark"), later: now && !isLeaf(box) && !computed.has(box),
      now: now?.op === box, back: now?.back, selected: box === selected,
    };
    for (const name in classes) box.element.classList.toggle(name, !!classes[name]);
  }
  for (const arrow of arrows.filter((x) => x.element)) {
    const use = current(arrow), arrived = !now || passed.has(arrow.to);
    const { color, penwidth, style } = arrived && use ? use.stroke : { color: "#8793a0" };
    const dashes = { dotted: "2 4", dashed: "6 4" }[style] ?? "none", faint = now && !computed.has(arrow.to);
    arrow.element.style = `color: ${color}; stroke-width: ${penwidth ?? 1}; stroke-dasharray: ${dashes}`;
    arrow.element.setAttribute("class", faint ? "later" : use && now?.op === arrow.to ? `now ${now.back ? "back" : ""}` : "");
    arrow.label.replaceChildren(...arrow.words.map((note) => make("div", "", make("small", "", note))),
      ...(use && !arrow.to.closed ? use.chain : []).map((line, i) => make("div", arrived ? ["", "grad"][i] : "waiting", line)));
  }
  $("status").textContent = now ? narrate(now, moments) : "";
}

// What flows back along an arrow, and to which tensor.
function flow(arrow) {
  const use = currentUse(arrow);
  if (!use?.grad) return use ? "No gradient is known here." : "This arrow is not used at this step.";
  const inside = arrow.from.closed && !arrow.loop && current(arrow) ? ` in ${currentTensor(arrow.from).heading[0]}` : "";
  return `${use.source}${inside} gets ${use.chain[1] ?? use.grad.join(" ")}`;
}

function narrate({ op, back }, moments) {
  const pass = moments.filter((moment) => moment.back === back), { heading, rows } = current(op);
  const start = `${back ? "Backward" : "Forward"} ${pass.findIndex((x) => x.op === op) + 1} of ${pass.length}`;
  const [label, lines] = rows[back ? 1 : 0] ?? ["several results", []];
  const uses = arrows.filter((x) => back && x.to === op && (x.from !== op || x.loop) && currentUse(x)?.grad);
  return `${start}: ${heading[0]} has ${label} ${oneLine(lines)}\n${uses.slice(0, 4).map(flow).join(";   ")}`;
}
