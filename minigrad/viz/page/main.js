// What a reader does, and the elements that they do it with.

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function select(box) {
  const wasFitted = view.scale <= fitting(view.bounds), width = $("view").clientWidth, before = selected;
  selected = box;
  write();
  showDetails();
  if (wasFitted && fitting(view.bounds) > 0.7) fit();
  else pan(($("view").clientWidth - width) / 2, 0); // The panel takes room, or gives it back.
  if (box) bringIntoView(box.rect, 0.5);
  else standIn(before).element.focus();
}

// Lay the picture out again, after modules have opened or closed or a slider has moved.
function update() {
  for (const frame of frames.filter((x) => x.kind === "module")) { // In a stack, each has its own name.
    frame.heading.textContent = `⊟ ${currentTensor(frame).heading[0]}`;
  }
  if (selected && standIn(selected) !== selected) selected = null;
  time = null;
  showDetails();
  arrange();
}

function toggle(frame) {
  const [x, y] = middle(frame.rect);
  frame.closed = !frame.closed;
  update();
  const [newX, newY] = middle(frame.rect); // It stays under the pointer.
  pan((x - newX) * view.scale, (y - newY) * view.scale);
  if (fitting(view.bounds) >= Math.min(view.scale, 0.7)) fit();
  else bringIntoView(frame.rect, 0);
  (frame.closed ? frame.element : frame.heading).focus();
}

function closeFrom(level) {
  for (const frame of frames) frame.closed = frame.kind === "module" && frame.level >= level;
  update();
  fit();
}

function pickStep(loop, step) {
  loop.step = step;
  loop.heading.textContent = loop.slider.ariaValueText = loop.title.replace(/\S+$/, (step + 1).toLocaleString("en"));
  loop.slider.value = loop.steps.indexOf(step);
}

function goTo(box, record) {
  for (const frame of box.around) frame.closed = false;
  for (const [i, step] of Object.entries(record.steps)) pickStep(frames[i], step);
  update();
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

// Highlight the matches, at every step of every loop, and move on `by` that many.
function search(by) {
  const words = $("search").value.trim().toLowerCase();
  const matches = ({ heading, modules }) => {
    const dotted = modules.filter((x) => x.includes(": ")).map((x) => x.split(": ")[0]).join(".");
    return words && [...heading.slice(0, 2), ...modules, dotted].join("\n").replaceAll("\u200e", "").toLowerCase().includes(words);
  };
  const found = boxes.flatMap((box) => box.records.filter(matches).map((record) => [box, record]));
  const marked = new Set(found.flatMap(([box]) => [box, ...box.around]));
  for (const x of [...boxes, ...frames]) x.element.classList.toggle("found", marked.has(x));
  const last = found.findIndex(([box, record]) => box === selected && record === current(box));
  const next = (Math.max(last, -Math.max(by, 0)) + by + found.length) % found.length, moves = by && found.length;
  if (moves) goTo(...found[next]);
  const hint = moves ? `This is match ${next + 1}.` : found.length ? "Enter goes to the next." : "";
  $("status").textContent = words && `${found.length} found. ${hint}`;
}

// ---- Build the page

// Graphviz writes points as "x,y x,y ...", with y running up the page, and puts an arrow's tip first.
const points = (text) => (text ?? "").split(" ").filter(Boolean).map((pair) => pair.split(",").slice(-2)).map(([x, y]) => [+x, -y]);
boxes.forEach((box, i) => ([box.at] = points(places[`n${i + 1}`][0])));
frames.forEach((frame, i) => (frame.corners = places[`cluster${i + 1}`][1].split(",").map(Number)));
arrows.forEach((arrow, i) => {
  const [curve, , label, isReversed] = places[`a${i}`] ?? [], [end, ...rest] = points(curve);
  [arrow.points, arrow.at] = [end ? [...(isReversed ? rest.reverse() : rest), end] : [], points(label)];
});

for (const x of [...frames, ...boxes]) {
  const isBox = boxes.includes(x);
  x.around = around(x);
  x.element = make("div", {
    className: `box ${isBox ? x.kind : "group"}`, tabIndex: 0, role: "button",
    onclick: () => (isBox ? select(x) : toggle(x)),
    onfocus: () => x.element.matches(":focus-visible") && bringIntoView(x.rect, 0.5),
    onkeydown(event) {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      x.element.click();
      if (isBox) ($("details").querySelector(".value .grid") ?? $("details").querySelector("button")).focus();
    },
  });
}
for (const frame of frames) {
  [frame.steps, frame.step] = frame.loop;
  frame.inside = boxes.filter((box) => box.around.includes(frame));
  frame.at = (frame.inside.findLast((box) => !isLeaf(box)) ?? frame.inside[0]).at;
  frame.level = frame.around.filter((x) => x.kind === "module").length;
  frame.heading = frame.kind === "module" ? button("", () => toggle(frame)) : make("b", "", frame.title);
  frame.border = make("div", `frame ${frame.kind}`, (frame.label = make("div", "title", frame.heading)));
  frame.label.addEventListener("focusin", (event) => event.target.matches(":focus-visible") && bringIntoView(frame.labelRect, 0));
  if (frame.kind !== "loop") continue;
  frame.slider = make("input", {
    type: "range", max: frame.steps.length - 1, value: frame.steps.indexOf(frame.step), ariaLabel: "Step on show",
    oninput() {
      pickStep(frame, frame.steps[frame.slider.value]);
      update();
    },
  });
  const [heights, words] = frame.plot, skips = frame.steps.length <= frame.steps.at(-1);
  tip(frame.label, () => `${words}\n${skips ? `This page keeps ${frame.steps.length} of the steps.` : ""}`.trim());
  frame.label.append(heights.length ? bars(heights) : "", frame.slider);
}
for (const arrow of arrows.filter((x) => x.points.length)) { // The arrow from a layer of a stack to the next has none.
  $("arrows").insertAdjacentHTML("beforeend",
    '<g><path class="line" stroke="currentColor"/><path fill="currentColor"/><path class="reach"/></g>');
  [arrow.element, arrow.label] = [$("arrows").lastChild, make("div", "label")];
  tip(arrow.element, () => [currentUse(arrow)?.chain[0], flow(arrow)].filter(Boolean).join("\n"));
  $("world").append(arrow.label);
}
// The Tab key follows the order of the elements, which is that of the forward pass.
$("world").append(...new Set(boxes.flatMap((box) => [...box.around.flatMap((x) => [x.border, x.element]), box.element])));
$("key").append(...caption.map((line) => make("div", "", line)));
$("modules").hidden = !frames.some((frame) => frame.kind === "module");
const marks = new Map(boxes.flatMap((box) => box.records.map((record) => [record.mark, [box, record]])).reverse());
for (const [mark, place] of [...marks].reverse()) if (mark) $("marks").append(button(mark.split(";")[0], () => goTo(...place)));

const actions = {
  next: () => step(1), previous: () => step(-1), finish: () => step(Infinity),
  open: () => closeFrom(Infinity), close: () => closeFrom(1),
  larger: () => zoom(1.3), smaller: () => zoom(1 / 1.3), fit,
};
for (const id in actions) $(id).onclick = actions[id];
$("search").oninput = () => search(0);
addEventListener("pointerdown", () => ($("tip").hidden = true));
onkeydown = (event) => {
  const { key, target, shiftKey } = event, direction = DIRECTIONS[key];
  if (key === "Enter" && target === $("search")) search(shiftKey ? -1 : 1);
  if (key === "Escape") return selected ? select(null) : actions.finish();
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || target.closest("input")) return;
  const action = { ArrowRight: "next", ArrowLeft: "previous", "+": "larger", "=": "larger", "-": "smaller", 0: "fit" }[key];
  if (direction && (shiftKey || direction[1]) && !target.closest("aside")) pan(...direction.map((x) => -80 * x));
  else if (action) actions[action]();
  else return;
  event.preventDefault();
};

// Start with as many modules open as leave the text readable. A notebook may show the page late.
let started = false;
new ResizeObserver(() => {
  if (!innerWidth) return;
  if (started) return selected ? bringIntoView(selected.rect, 0) : fit();
  started = true;
  if (depth !== null) return closeFrom(depth);
  const deepest = Math.max(1, ...frames.map((frame) => frame.level + 1));
  for (let level = 1; level <= deepest; level++) {
    closeFrom(level);
    if (view.scale < 0.7) return closeFrom(Math.max(level - 1, 1));
  }
}).observe(document.body);
