// The scan's numbers, decoded. A slot counts the B-scans in this page, a column the A-scans in it.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);

const rowCodes = unpack(data.boundaries.codes, Uint16Array);
const sigmaCodes = unpack(data.sigma.codes, Uint8Array);
const reliable = unpack(data.reliable, Uint8Array);
const unit = data.axial ? "µm" : "px";
const unitsPerRow = data.axial ?? 1;
const format = (value) => (Number.isFinite(value) ? value.toFixed(data.axial ? 0 : 1) : "–");
const ascanOf = (column) => Math.round((column * (data.width - 1)) / Math.max(data.columns - 1, 1));

function series(codes, slot, boundary, decode) {
  const start = (slot * data.colours.length + boundary) * data.columns;
  return Float32Array.from(codes.subarray(start, start + data.columns), decode);
}

function rowsOf(slot, boundary) {
  const { missing, perRow } = data.boundaries;
  return series(rowCodes, slot, boundary, (code) => (code === missing ? NaN : code / perRow - data.rows));
}

function sigmaOf(slot, boundary) {
  return series(sigmaCodes, slot, boundary, (code) => (code ? (code / data.sigma.steps) ** 2 : NaN));
}

const reliableOf = (slot) => reliable.subarray(slot * data.columns, (slot + 1) * data.columns);

/** The 0.2nd and 99.8th percentile of the reliable values of a (slots x columns) array, or of all if none is. */
function spread(values) {
  const trusted = values.filter((value, i) => reliable[i] && !Number.isNaN(value));
  const sorted = (trusted.length ? trusted : values.filter((value) => !Number.isNaN(value))).sort();
  return sorted.length ? [0.002, 0.998].map((share) => sorted[Math.floor(share * sorted.length)]) : [0, 1];
}

function everySlot(valuesOf) {
  const values = new Float32Array(reliable.length);
  data.shown.forEach((_, slot) => values.set(valuesOf(slot), slot * data.columns));
  return values;
}

/** A layer's thickness and sigma at every A-scan, in `unit`, each with its spread. */
function layerOf(index) {
  const [top, bottom] = data.layers[index];
  const combine = (read, join) => {
    const values = everySlot((slot) => {
      const upper = read(slot, top);
      return read(slot, bottom).map((lower, column) => join(lower, upper[column]) * unitsPerRow);
    });
    return { values, spread: spread(values) };
  };
  return { index, thickness: combine(rowsOf, (lower, upper) => lower - upper), sigma: combine(sigmaOf, Math.hypot) };
}
