// The panel with a tensor's numbers. The page keeps a block of each array: `kept` entries from `start` on.

let showsHistograms = false;

// Blue for -1, white for 0, red for 1. The square root keeps small entries visible.
const colour = (t) => (Number.isFinite(t)
  ? `rgb(${mix([255, 255, 255], t < 0 ? [33, 102, 172] : [200, 60, 20], Math.abs(t) ** 0.5)})` : "#444");
const short = (x) => `${Number(x.toPrecision(4))}`;
const ends = (low, high) => make("div", "head", make("small", "", short(low)), make("small", "", short(high)));
const largest = (numbers) => numbers.reduce((most, x) => (Number.isFinite(x) ? Math.max(most, Math.abs(x)) : most), 0);

function entries(array) {
  array.numbers ??= new Float64Array(Uint8Array.from(atob(array.entries), (c) => c.charCodeAt(0)).buffer);
  return array.numbers;
}

// A canvas with one pixel per cell, which the style sheet stretches.
function cells(rows, columns, colourOf) {
  const canvas = make("canvas", { width: columns, height: rows }), pen = canvas.getContext("2d");
  for (const i of range(rows * columns)) {
    pen.fillStyle = colourOf(i);
    pen.fillRect(i % columns, Math.floor(i / columns), 1, 1);
  }
  return canvas;
}

// One cell per unit: red if it is dead or saturated, and else darker for a higher level.
function strip([, levelsId, , faultyId]) {
  const levels = entries(arrays[levelsId]), faulty = faultyId === null ? [] : entries(arrays[faultyId]);
  const top = faultyId === null ? largest(levels) || 1 : 1;
  const canvas = cells(1, levels.length, (i) => (faulty[i] ? "#b3141c" : colour(-levels[i] / top)));
  return Object.assign(canvas, { className: "strip" });
}

// Let the mouse, a finger and the arrow keys pick a cell of a canvas, and print what it holds.
function readable(canvas, label, first, words) {
  const sizes = [canvas.height, canvas.width], cursor = make("div", "cursor"), readout = make("output", "");
  const grid = make("div", { className: "grid", tabIndex: 0, role: "application", ariaLabel: label }, canvas, cursor);
  let cell;
  function pick(place) {
    cell = place.map((k, i) => clamp(Math.floor(k), 0, sizes[i] - 1));
    const [top, left, height, width] = [...cell, 1, 1].map((k, i) => `${(100 * k) / sizes[i % 2]}%`);
    Object.assign(cursor.style, { top, left, height, width });
    readout.textContent = words(...cell);
  }
  grid.onpointermove = grid.onpointerdown = (event) => {
    const { top, left, height, width } = canvas.getBoundingClientRect();
    pick([((event.clientY - top) / height) * sizes[0], ((event.clientX - left) / width) * sizes[1]]);
  };
  grid.onkeydown = (event) => {
    const move = { ...DIRECTIONS, Home: [-Infinity, 0], End: [Infinity, 0] }[event.key];
    if (!move) return;
    pick([cell[0] + move[1], cell[1] + move[0]]);
    event.preventDefault();
  };
  pick(first);
  return [grid, readout];
}

function unitStrip(units, mark) {
  const [meaning, levelsId, state, faultyId] = units, levels = entries(arrays[levelsId]);
  const faulty = faultyId === null ? [] : entries(arrays[faultyId]), count = arrays[levelsId].shape[0];
  const words = (_, i) => `unit ${i}: ${short(levels[i])}${faulty[i] ? `, ${state}` : ""}`;
  const part = levels.length < count ? ` This page keeps the first ${levels.length}.` : "";
  return make("section", "units", make("h3", "", `${count} units`),
    make("small", "", `One cell for each: ${meaning}.${state && ` Red: ${state}.`}${part}`),
    ...readable(strip(units), "Units", [0, mark ? faulty.indexOf(1) : 0], words));
}

// The matrix at `slice`, which has an index for each dimension but the last two.
function heatMap(array, slice, focus) {
  const { shape, start, kept } = array, block = kept.map((n, d) => `${start[d]}:${start[d] + n}`).join(", ");
  const part = `${kept}` === `${shape}` ? "" : `This page keeps only [${block}]. The histogram counts all.`;
  if (!slice.every((k, d) => Number.isInteger(k) && k >= start[d] && k < start[d] + kept[d])) {
    return [make("p", "", `No numbers for [${slice.join(", ")}]. ${part || `The shape is (${shape.join(", ")}).`}`)];
  }
  const [rows, columns] = [1, 1, ...kept].slice(-2), corner = [0, 0, ...start].slice(-2);
  const offset = slice.reduce((sum, k, d) => sum * kept[d] + k - start[d], 0) * rows * columns;
  const numbers = entries(array).subarray(offset, offset + rows * columns), top = largest(numbers);
  const canvas = cells(rows, columns, (i) => colour(numbers[i] / (top || 1)));
  const [grid, readout] = readable(canvas, "Heat map", [0, 0, ...focus].slice(-2).map((k, i) => k - corner[i]), (row, column) => {
    const index = [...slice, corner[0] + row, corner[1] + column].slice(-shape.length);
    return `${shape.length ? `[${index.join(", ")}] = ` : ""}${numbers[row * columns + column]}`;
  });
  const width = Math.min(276 / columns, 69), height = Math.min(Math.max(width, 20 / rows), 240 / rows, 26);
  grid.style = `max-width: ${69 * columns}px; height: ${height * rows}px; grid-template-columns: repeat(${columns}, 1fr)`;
  if (width > 50 && height > 13) {
    grid.append(...[...numbers].map((x) => make("span", Math.abs(x) <= 0.45 * top ? "" : "dark", short(x))));
  }
  const low = numbers.some((x) => x < 0 && x > -Infinity) ? -1 : 0, scale = make("div", "scale");
  scale.style.background = `linear-gradient(to right, ${range(21).map((k) => colour(low + (k / 20) * (1 - low)))})`;
  return [grid, readout, ...(numbers.length > 1 ? [scale, ends(low * top, top)] : []), make("small", "", part)];
}

function histogram({ low, high, counts }) {
  const plot = bars(counts.map((n) => n && Math.max(n / Math.max(...counts), 0.02)));
  const edge = (i) => short(low * (1 - i / counts.length) + high * (i / counts.length));
  counts.forEach((n, i) => tip(plot.children[i], () => `${n} from ${edge(i)} to ${edge(i + 1)}`));
  return [plot, ends(low, high)];
}

function showDetails() {
  $("details").hidden = !selected;
  if (!selected) return;
  const { heading, rows, note, mark, units, focus = [], modules = [], arrays: ids = [] } = currentTensor(selected);
  const tensors = ids.map((i) => arrays[i]), shape = (tensors[0] ?? tensors[1])?.shape ?? [], plots = make("div", "");
  // The reader's choice of slice lasts from step to step, unless this one has a bad entry to show.
  const chosen = focus.some(Boolean) ? focus : selected.slice ?? focus;
  const fields = shape.slice(0, -2).map((n, d) => make("input", { type: "number", min: 0, max: n - 1, value: chosen[d], oninput: plot }));
  const pickers = make("div", "", ...fields.map((field, d) => make("label", "", `dim ${d}`, field)));
  const modes = ["Heat map", "Histogram"].map((text, i) => button(text, () => plot((showsHistograms = i > 0))));
  function plot() {
    modes.forEach((mode, i) => (mode.ariaPressed = showsHistograms === i > 0));
    pickers.hidden = showsHistograms && tensors.some((x) => x?.counts);
    const slice = (selected.slice = fields.map((field) => field.valueAsNumber));
    plots.replaceChildren(...rows.map(([label, lines], i) => {
      const array = tensors[i];
      const picture = !array ? [] : showsHistograms && array.counts ? histogram(array) : heatMap(array, slice, focus);
      return make("section", i ? "gradient" : "value", make("h3", i ? "grad" : "", `${label}: ${oneLine(lines)}`), ...picture);
    }));
  }
  const close = make("button", { onclick: () => select(null), ariaLabel: "Close the panel" }, "×");
  $("details").replaceChildren(
    make("div", "head", make("b", "", heading[0]), make("small", "", heading[1]), close),
    make("div", "", heading[2]), make("small", "", modules.join(" › ") || note),
    mark && make("div", "mark", mark), units?.length ? unitStrip(units, mark) : "",
    make("nav", "", ...(tensors.some((x) => x?.counts) ? modes : [])), pickers, plots);
  plot();
}
