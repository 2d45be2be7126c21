// What is on view, and the controls that change it.

const view = { slot: data.shown.indexOf(data.first), column: null, layer: null };
const mapKinds = Object.keys(RAMPS).filter((kind) => byId(`${kind}-map`));

async function update(change = {}) {
  Object.assign(view, change);
  const slot = (view.slot = clamp(view.slot, 0, data.shown.length - 1));
  byId("slider").value = slot;
  const range = data.shown.length > 1 ? ` of 0–${data.shown.at(-1)}` : "";
  byId("position").textContent = `B-scan ${data.shown[slot]}${range}`;
  if (view.layer) drawProfile(view);
  for (const kind of mapKinds) drawMap(kind, view);
  const pictures = await picturesOf(slot);
  if (slot !== view.slot) return;
  drawBscan(view, pictures);
  byId("bscan").dataset.drawn = data.shown[slot];
}

function chooseLayer() {
  for (const name of document.querySelectorAll(".layer-name")) name.textContent = byId("layer").value;
  update({ layer: data.layers.length ? layerOf(byId("layer").selectedIndex) : null });
}

byId("layer").onchange = chooseLayer;
byId("slider").oninput = (event) => update({ slot: Number(event.target.value) });
for (const box of document.querySelectorAll("[type=checkbox]")) box.onchange = () => update();
for (const button of document.querySelectorAll("[data-bscan]")) {
  button.onclick = () => update({ slot: data.shown.indexOf(Number(button.dataset.bscan)) });
}
for (const kind of mapKinds) {
  const canvas = byId(`${kind}-map`);
  canvas.onpointerdown = canvas.onpointermove = (event) => event.buttons && update(pickOnMap(event) ?? {});
}
for (const canvas of [byId("bscan"), byId("profile")]) {
  canvas.onpointermove = ({ offsetX }) =>
    update({ column: clamp(Math.floor((offsetX / canvas.clientWidth) * data.columns), 0, data.columns - 1) });
  canvas.onpointerleave = () => update({ column: null });
}
if (data.shown.length > 1) {
  byId("bscan").onwheel = (event) => {
    event.preventDefault();
    update({ slot: view.slot + Math.sign(event.deltaY) });
  };
}
document.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  update({ slot: view.slot + step });
};
window.onresize = () => update();
chooseLayer();
