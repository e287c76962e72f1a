// Places. Graphviz laid out the open graph, and the bands that closing modules has emptied are cut out.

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
    [arrow.from, arrow.to] = arrow.ends.map((i) => standIn(boxes[i]));
    arrow.rect = null;
    if (!arrow.element) continue;
    arrow.hidden = arrow.from === arrow.to && arrow.from.closed;
    arrow.element.setAttribute("display", arrow.hidden ? "none" : "inline");
    // Where an arrow ends inside a closed module, only a word on a loop that is in sight still applies.
    const inLoop = [arrow.from, arrow.to].some((x) => x.around.some((frame) => frame.kind === "loop"));
    const isFirst = arrow === arrows.find((x) => x.element && x.from === arrow.from && x.to === arrow.to);
    arrow.words = arrow.notes.filter((x) => !arrow.to.closed || (isFirst && inLoop && /^(into|from|next) /.test(x)));
    arrow.label.hidden = arrow.hidden || !arrow.at.length || (!!arrow.to.closed && !arrow.words.length);
  }
  write();
  const shown = shownBoxes(), open = frames.filter((frame) => !frame.border.hidden).reverse();
  const drawn = arrows.filter((x) => x.element && !x.hidden);
  const labelled = shown.some((x) => x.closed) ? [] : drawn.filter((x) => !x.label.hidden);
  for (const x of shown) x.element.style.minWidth = "";
  for (const x of shown) x.rect = centred(x.at, x.element);
  for (const x of shown) x.element.style.minWidth = `${x.rect[2] - x.rect[0]}px`;
  for (const x of shown.filter((x) => x.closed)) { // keep it where its frame was
    const [left, bottom, right, top] = x.corners, area = [left, -top, right, -bottom];
    const [dx, dy] = [0, 1].map((i) => Math.max(area[i] - x.rect[i], 0) + Math.min(area[i + 2] - x.rect[i + 2], 0));
    x.rect = x.rect.map((value, i) => value + [dx, dy][i % 2]);
  }
  for (const x of labelled) x.rect = centred(x.at[0], x.label);
  const spans = [...shown, ...labelled].map((x) => x.rect);
  for (const frame of open) {
    const content = [...shown, ...open].filter((x) => frames[x.frame] === frame);
    const words = labelled.filter((x) => x.from.around.includes(frame) && x.to.around.includes(frame));
    let [left, top, right, bottom] = hull([...content, ...words].map((x) => x.rect));
    const { offsetWidth, offsetHeight } = frame.label;
    // If there is room, the frame grows to the left until its title is clear of the arrow that comes in.
    const first = shown.find((x) => x.around.includes(frame) && !isLeaf(x)), wanted = middle(first?.rect ?? [left, 0, left, 0])[0] - offsetWidth - 10;
    const neighbours = [...shown, ...labelled].filter((x) => !x.around?.includes(frame)).map((x) => x.rect);
    if (wanted < left && !clutter([wanted - 40, top - offsetHeight, left, bottom], neighbours, [])) left = wanted;
    frame.rect = [left - 8, top - offsetHeight - 5, Math.max(right + 8, left + offsetWidth - 4), bottom + 8];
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
  for (const arrow of drawn) route(arrow, move, shown);
  const bends = drawn.flatMap((x) => x.line.map((p) => [...p, ...p]));
  view.bounds = hull([...placeLabels(open, drawn, shown), ...[...labelled, ...open].map((x) => x.rect), ...bends]);
}

// The bends of a way past the other boxes: none if a straight line is clear, else to one side.
function detour({ from, to, loop }, shown) {
  const [a, b] = [middle(from.rect), middle(to.rect)];
  const across = Math.abs(a[0] - b[0]) > Math.abs(a[1] - b[1]) ? 1 : 0;
  const others = shown.filter((x) => x !== from && x !== to).map(grown);
  const isClear = (path) => path.slice(1).every((q, i) => !others.some((rect) => crosses(path[i], q, rect)));
  const aside = (by) => [0, 0.15, 0.85, 1].map((t) => mix(a, b, t).with(across, a[across] + by));
  const ways = range(12).flatMap((k) => [-1, 1].map((side) => aside(side * (loop ? -150 - 30 * k : 60 + 30 * k))));
  const corners = [[b[0], a[1]], [a[0], b[1]]].map((corner) => [mix(a, corner, 0.8), corner, mix(b, corner, 0.8)]);
  return [...(loop ? [] : [[], ...corners]), ...ways].find((way) => isClear([a, ...way, b]));
}

// Follow Graphviz's curve, unless the modules that it went round may be closed.
function route(arrow, move, shown) {
  const { from, to, points, element } = arrow;
  const own = shown.some((x) => x.closed) && from !== to && detour(arrow, shown);
  const way = (own || points.map(move)).filter((p) => !within(p, grown(from)) && !within(p, grown(to)));
  const edge = ({ rect }, toward) => { // where the line to `toward` leaves the box
    const centre = middle(rect), step = toward.map((value, i) => value - centre[i]);
    const t = Math.min(...step.map((value, i) => (rect[i + 2] - centre[i]) / Math.abs(value)));
    return centre.map((value, i) => value + t * step[i]);
  };
  const start = edge(from, from.closed || own ? way[0] ?? middle(to.rect) : move(points[0]));
  const end = edge(to, to.closed || own ? way.at(-1) ?? middle(from.rect) : move(points.at(-1)));
  const last = way.at(-1) ?? start, angle = Math.atan2(end[1] - last[1], end[0] - last[0]);
  const behind = (turn, length) => [end[0] - length * Math.cos(angle + turn), end[1] - length * Math.sin(angle + turn)];
  const curves = way.map((p, i) => `Q${p} ${way[i + 1] ? mix(p, way[i + 1], 0.5) : behind(0, 8)}`);
  const [line, head, reach] = element.children; // A wide, unseen copy of the line is easy to point at.
  for (const path of [line, reach]) path.setAttribute("d", `M${start} ${curves.join(" ")} L${behind(0, 7)}`);
  head.setAttribute("d", `M${end} L${behind(0.42, 10)} L${behind(-0.42, 10)}Z`);
  const count = 12, length = line.getTotalLength();
  arrow.line = range(count + 1).map((k) => line.getPointAtLength((k / count) * length)).map(({ x, y }) => [x, y]);
}

// How much a label at `rect` would cover: a box or another label counts for more than an arrow.
function clutter(rect, rects, lines) {
  const covered = rects.filter((r) => r[0] < rect[2] && rect[0] < r[2] && r[1] < rect[3] && rect[1] < r[3]);
  return 10 * covered.length + lines.filter((line) => line.slice(1).some((q, i) => crosses(line[i], q, rect))).length;
}

// Give each frame's title and each arrow's label the clearest of its places, and return them all.
function placeLabels(open, drawn, shown) {
  const taken = shown.map((x) => x.rect), lines = drawn.map((x) => x.line);
  function choose(places) {
    const clear = places.find((rect) => !clutter(rect, taken, lines));
    taken.push(clear ?? places.reduce((a, b) => (clutter(b, taken, lines) < clutter(a, taken, lines) ? b : a)));
    return taken.at(-1);
  }
  for (const frame of open) {
    const [left, top, right] = frame.rect, { offsetWidth: w, offsetHeight: h } = frame.label;
    const lefts = range(13).map((k) => left + 2 + (k / 12) * (right - left - w - 4));
    frame.labelRect = choose(lefts.map((x) => [x, top, x + w, top + h]));
    frame.label.style.marginLeft = `${frame.labelRect[0] - left}px`;
  }
  lines.push(...open.map(({ rect: [left, top, right, bottom] }) => // Nor should a border run through a label.
    [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]));
  for (const { label, line, rect } of drawn.filter((x) => !x.label.hidden)) {
    const along = [0.5, 0.25, 0.75].flatMap((t) => line.slice(1).map((q, i) => mix(line[i], q, t)));
    const [dx, dy] = [label.offsetWidth / 2 + 4, label.offsetHeight / 2 + 4], centre = mix(line[0], line.at(-1), 0.5);
    const sides = [1, 1.5].flatMap((k) => [[k * dx, 0], [-k * dx, 0], [0, -k * dy], [0, k * dy]]);
    const places = along.sort((p, q) => distance(p, centre) - distance(q, centre))
      .flatMap(([x, y]) => sides.map(([a, b]) => centred([x + a, y + b], label)));
    put(label, rect ?? choose(places)); // Graphviz's own place holds while all modules are open.
  }
  return taken;
}
