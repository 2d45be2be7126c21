// The thickness and uncertainty maps, as seen on the fundus.

const RAMPS = {
  thickness: ["#27358c", "#2b83ba", "#4fb89a", "#b4dc6e", "#fbe36a", "#f79a45", "#d43d3d", "#f6dfe8"],
  sigma: ["#f7f5fb", "#c9c3e6", "#9583c9", "#6a3fa3", "#33105c"],
};
const RETINA_RANGE_UM = [150, 550]; // fixed, so that one colour is one thickness in every report
const MAP_MARGIN = 20;
const lookup = data.map && {
  near: unpack(data.map.near, Int32Array),
  far: unpack(data.map.far, Int32Array),
  blend: unpack(data.map.blend, Uint8Array),
};

/** The square that the map fills; the colour bar stands to its right. */
const mapSide = (canvas) => canvas.clientHeight - 2 * MAP_MARGIN;

function rampFill(pen, kind, from, to) {
  const gradient = pen.createLinearGradient(0, from, 0, to);
  RAMPS[kind].forEach((colour, i, all) => gradient.addColorStop(i / (all.length - 1), colour));
  pen.fillStyle = gradient;
}

function blankPen(width, height) {
  return Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
}

/** Colour one quantity of a layer. Returns the picture and the ticks of its scale. */
function paintMap(kind, { values, spread: [, high] }, isRetina) {
  const fixed = kind === "thickness" && isRetina && data.axial;
  const marks = fixed ? ticks(...RETINA_RANGE_UM, 8) : ticks(0, high, 6);
  const ramp = blankPen(1, 256);
  rampFill(ramp, kind, 0, 256);
  ramp.fillRect(0, 0, 1, 256);
  const colours = ramp.getImageData(0, 0, 1, 256).data;

  const size = data.map.pixels;
  const picture = new ImageData(size, size);
  lookup.near.forEach((near, pixel) => {
    if (near < 0 || Number.isNaN(values[near])) return;
    const far = lookup.far[pixel];
    const usable = !Number.isNaN(values[far]) && reliable[far] === reliable[near];
    const value = values[near] + (usable ? ((values[far] - values[near]) * lookup.blend[pixel]) / 255 : 0);
    const level = Math.round(255 * clamp((value - marks[0]) / (marks.at(-1) - marks[0]), 0, 1));
    const hatched = !reliable[near] && ((pixel % size) + Math.floor(pixel / size)) % 4 < 2;
    picture.data.set(hatched ? [96, 104, 112, 255] : colours.subarray(4 * level, 4 * level + 4), 4 * pixel);
  });
  const pen = blankPen(size, size);
  pen.putImageData(picture, 0, 0);
  return { picture: pen.canvas, marks };
}

function drawEtdrs(pen, side, figures) {
  const { centre, radii } = data.map.etdrs;
  const at = (radius, eighths) => {
    const angle = (eighths * Math.PI) / 4;
    return [(centre[0] + radius * Math.sin(angle)) * side, (centre[1] - radius * Math.cos(angle)) * side];
  };
  const colour = `${INK}aa`;
  for (const radius of radii) stroke(pen, Array.from({ length: 97 }, (_, i) => at(radius, i / 12)), colour);
  for (const eighths of [1, 3, 5, 7]) stroke(pen, [at(radii[0], eighths), at(radii[2], eighths)], colour);
  figures.forEach((figure, sector) => {
    const ring = Math.ceil(sector / 4);
    const [x, y] = at(ring && (radii[ring - 1] + radii[ring]) / 2, 2 * (sector - 1));
    label(pen, format(figure), x, y, { colour: INK, halo: "#fffd", font: "600 14px" });
  });
}

function drawMap(kind, { slot, column, layer }) {
  const canvas = byId(`${kind}-map`);
  const { pen } = prepare(canvas);
  const side = mapSide(canvas);
  layer[kind].painted ??= paintMap(kind, layer[kind], byId("layer").value === "retina");
  const { picture, marks } = layer[kind].painted;
  pen.translate(MAP_MARGIN, MAP_MARGIN);
  pen.fillStyle = "#e9edf1";
  pen.fillRect(0, 0, side, side);
  pen.drawImage(picture, 0, 0, side, side);

  const [first, last] = data.map.ends[slot].map((point) => point.map((share) => share * side));
  stroke(pen, [first, last], `${INK}88`, 3);
  stroke(pen, [first, last], "#fff", 1.5);
  if (column !== null) {
    const [x, y] = first.map((start, axis) => start + ((last[axis] - start) * column) / (data.columns - 1));
    label(pen, "●", x, y, { colour: "#fff", halo: INK });
  }
  if (data.map.etdrs) drawEtdrs(pen, side, data.map.etdrs[kind][layer.index]);

  const places = [[side / 2, -10, 0], [side + 10, side / 2, 1], [side / 2, side + 11, 0], [-10, side / 2, -1]];
  places.forEach(([x, y, turns], i) => {
    pen.save();
    pen.translate(x, y);
    pen.rotate((turns * Math.PI) / 2);
    label(pen, data.map.sides[i], 0, 0);
    pen.restore();
  });
  rampFill(pen, kind, side, 0);
  pen.fillRect(side + 24, 0, 10, side);
  marks.forEach((mark, i) => label(pen, mark, side + 39, side * (1 - i / (marks.length - 1)), { align: "left" }));
}

/** The slot and column under a pointer event on a map; null off the scan. */
function pickOnMap(event) {
  const size = data.map.pixels;
  const [x, y] = [event.offsetX, event.offsetY].map((offset) =>
    Math.floor(((offset - MAP_MARGIN) / mapSide(event.target)) * size),
  );
  const near = Math.min(x, y) >= 0 && Math.max(x, y) < size ? lookup.near[y * size + x] : -1;
  return near < 0 ? null : { slot: Math.floor(near / data.columns), column: near % data.columns };
}
