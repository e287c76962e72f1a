// Pan and zoom, with a mouse or with fingers.

const view = { x: 0, y: 0, scale: 1, bounds: [0, 0, 1, 1] };

function look(x, y, scale = view.scale) {
  Object.assign(view, { x, y, scale });
  $("world").style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
}

// The width and the height in sight. On a phone, the panel covers the lower part of the view.
function room() {
  const covered = $("details").offsetLeft === 0 ? $("details").offsetHeight : 0;
  return [$("view").clientWidth, $("view").clientHeight - covered];
}

function centre(rect, scale) {
  const [x, y] = middle(rect), [width, height] = room();
  look(width / 2 - scale * x, height / 2 - scale * y, scale);
}

const fitting = (rect) => clamp(Math.min(...room().map((size, i) => (size - 24) / (rect[i + 2] - rect[i]))), 0.02, 1.3);
const fit = () => centre(view.bounds, fitting(view.bounds));
const pan = (dx, dy) => look(view.x + dx, view.y + dy);

function zoom(factor, [x, y] = room().map((size) => size / 2)) {
  const scale = clamp(view.scale * factor, 0.02, 4), ratio = scale / view.scale;
  look(x - (x - view.x) * ratio, y - (y - view.y) * ratio, scale);
}

// Move only if the rectangle is out of sight, or too small to read.
function bringIntoView(rect, least = 0.7) {
  const onScreen = rect.map((value, i) => value * view.scale + [view.x, view.y][i % 2]);
  const inSight = [0, 2].every((i) => within(onScreen.slice(i), [0, 0, ...room()]));
  if (!inSight || view.scale < least) centre(rect, Math.min(Math.max(view.scale, least), fitting(rect)));
}

const pointers = new Map(); // where each finger, or the mouse, last moved the picture to
const placeOf = (event) => [event.clientX, event.clientY - $("view").getBoundingClientRect().top];
const distance = (p, q) => Math.hypot(p[0] - q[0], p[1] - q[1]);

$("view").onpointerdown = (event) => {
  if (event.isPrimary) pointers.clear();
  if (!event.target.closest("input")) pointers.set(event.pointerId, placeOf(event));
};
onpointerup = onpointercancel = (event) => pointers.delete(event.pointerId);
$("view").onpointermove = (event) => {
  const id = event.pointerId, before = pointers.get(id), now = placeOf(event);
  if (!before || !event.buttons || (!$("view").hasPointerCapture(id) && distance(before, now) < 5)) return;
  $("view").setPointerCapture(id); // The end of a drag is then no click.
  const other = [...pointers.values()].find((place) => place !== before);
  if (other) zoom(distance(now, other) / (distance(before, other) || 1), mix(now, other, 0.5));
  pan((now[0] - before[0]) / pointers.size, (now[1] - before[1]) / pointers.size);
  pointers.set(id, now);
};
// Chromium would take a quick drag for a fling, and spend the next tap on stopping it.
$("view").addEventListener("touchmove", (event) => {
  if ([...pointers.keys()].some((id) => $("view").hasPointerCapture(id))) event.preventDefault();
});

$("view").onwheel = (event) => {
  if (parent !== window && !document.hasFocus() && !event.ctrlKey) return; // The notebook scrolls.
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / 400), placeOf(event));
};
