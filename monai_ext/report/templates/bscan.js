// The B-scan and the thickness profile under it, which share their horizontal axis.

const Z95 = 1.96;
const isOn = (id) => byId(id).checked;
const columnX = (column, width) => ((ascanOf(column) + 0.5) / data.width) * width;

/** The rows that hold the retina in every B-scan, with a margin; the view stays still while scrolling. */
const retinaRows = (() => {
  const [top] = spread(everySlot((slot) => rowsOf(slot, 0)));
  const [, bottom] = spread(everySlot((slot) => rowsOf(slot, data.colours.length - 1)));
  const span = clamp(1.5 * (bottom - top), 0.55 * data.rows, data.rows);
  const first = clamp(top - 0.4 * (span - (bottom - top)), 0, data.rows - span);
  return [first, first + span];
})();

const loading = new Map();

/** The B-scan's picture and that of its fluid, if it has any. */
function picturesOf(slot) {
  if (!loading.has(slot)) {
    const entry = byId("pictures").content.children[slot];
    const load = (src) => new Promise((done) => Object.assign(new Image(), { onload: (e) => done(e.target), src }));
    loading.set(slot, Promise.all([entry.getAttribute("src"), entry.dataset.fluid].filter(Boolean).map(load)));
  }
  return loading.get(slot);
}

function drawCurve(pen, width, values, toY, colour, lineWidth) {
  for (const [start, stop] of runs(values.length, (i) => !Number.isNaN(values[i]))) {
    const points = Array.from(values.subarray(start, stop), (value, i) => [columnX(start + i, width), toY(value)]);
    stroke(pen, points, colour, lineWidth);
  }
}

function drawBand(pen, width, values, sigma, toY, colour) {
  pen.beginPath();
  for (const [start, stop] of runs(values.length, (i) => !Number.isNaN(values[i] + sigma[i]))) {
    pen.moveTo(columnX(start, width), toY(values[start]));
    for (let i = start; i < stop; i++) pen.lineTo(columnX(i, width), toY(values[i] - Z95 * sigma[i]));
    for (let i = stop - 1; i >= start; i--) pen.lineTo(columnX(i, width), toY(values[i] + Z95 * sigma[i]));
  }
  pen.fillStyle = colour;
  pen.fill();
}

function drawUnreliable(pen, width, height, slot) {
  const flags = reliableOf(slot);
  const scale = width / data.columns;
  for (const [start, stop] of runs(flags.length, (i) => !flags[i])) {
    pen.fillStyle = `${data.unreliableColour}22`;
    pen.fillRect(start * scale, 0, (stop - start) * scale, height);
    pen.fillStyle = data.unreliableColour;
    pen.fillRect(start * scale, height - 4, (stop - start) * scale, 4);
  }
}

function drawScaleBars(pen, height, perAscan, perRow) {
  const bar = (spacing, scale) => (spacing ? [(200 / spacing) * scale, "200 µm"] : [20 * scale, "20 px"]);
  const [[across, acrossText], [down, downText]] = [bar(data.lateral, perAscan), bar(data.axial, perRow)];
  const [x, y] = [16, height - 20];
  stroke(pen, [[x, y - down], [x, y], [x + across, y]], "#fff", 1.5);
  const style = { colour: "#fff", align: "left", halo: "#0009" };
  label(pen, downText, x + 6, y - down + 4, style);
  label(pen, acrossText, x + across + 6, y, style);
}

function drawCursor(pen, width, height, column, colour) {
  if (column !== null) stroke(pen, [0, height].map((y) => [columnX(column, width), y]), colour, 1, [4, 4]);
}

function drawBscan({ slot, column }, [picture, fluid]) {
  const { pen, width, height } = prepare(byId("bscan"));
  const [top, bottom] = isOn("zoom") ? retinaRows : [0, data.rows];
  const perRow = height / (bottom - top);
  const toY = (row) => (row + 0.5 - top) * perRow;
  const frame = [0, toY(-0.5), width, data.rows * perRow];
  pen.drawImage(picture, ...frame);
  if (fluid && isOn("show-fluid")) {
    pen.globalAlpha = 0.45;
    pen.drawImage(fluid, ...frame);
    pen.globalAlpha = 1;
  }
  if (isOn("show-unreliable")) drawUnreliable(pen, width, height, slot);
  data.colours.forEach((colour, boundary) => {
    const rows = rowsOf(slot, boundary);
    if (isOn("show-bands")) drawBand(pen, width, rows, sigmaOf(slot, boundary), toY, `${colour}30`);
    if (isOn("show-boundaries")) drawCurve(pen, width, rows, toY, colour, 1.2);
  });
  if (data.fovea && Math.round(data.fovea[0]) === data.shown[slot]) {
    const x = ((data.fovea[1] + 0.5) / data.width) * width;
    for (const [text, y] of [["fovea", 12], ["▼", 26]]) label(pen, text, x, y, { colour: "#fff", halo: "#0009" });
  }
  drawScaleBars(pen, height, width / data.width, perRow);
  drawCursor(pen, width, height, column, "#fffb");
}

function drawProfile({ slot, column, layer }) {
  const { pen, width, height } = prepare(byId("profile"));
  const [thickness, sigma] = [layer.thickness, layer.sigma].map(({ values }) =>
    values.subarray(slot * data.columns, (slot + 1) * data.columns),
  );
  const marks = ticks(...layer.thickness.spread, 4);
  const toY = (value) => height - 10 - ((value - marks[0]) / (marks.at(-1) - marks[0])) * (height - 20);
  for (const mark of marks) stroke(pen, [[0, toY(mark)], [width, toY(mark)]], "#dfe4ea");
  if (isOn("show-unreliable")) drawUnreliable(pen, width, height, slot);
  if (isOn("show-bands")) drawBand(pen, width, thickness, sigma, toY, "#1769aa26");
  drawCurve(pen, width, thickness, toY, "#1769aa", 1.8);
  for (const mark of marks) label(pen, mark, 4, toY(mark), { align: "left", halo: "#fff" });
  drawCursor(pen, width, height, column, INK);

  let text = "";
  if (column !== null) {
    const doubt = Number.isNaN(sigma[column]) ? "" : ` ± ${format(sigma[column])}`;
    const flag = reliableOf(slot)[column] ? "" : ", unreliable";
    text = `A-scan ${ascanOf(column)}: ${format(thickness[column])}${doubt} ${unit}${flag}`;
  }
  byId("readout").textContent = text;
}
