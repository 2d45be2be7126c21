"use strict";
// Filters and pages the cohort. Rows are HTML that was escaped when the page was written.

const byId = (id) => document.getElementById(id);
const body = byId("cohort").tBodies[0];
const pageRows = Number(byId("cohort").dataset.pageRows);
const rows = (body.innerHTML + byId("later").textContent).split("</tr>").slice(0, -1);
let texts = null;
let matches = rows;
let start = 0;

function plainText(row) {
  const entities = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&#34;": '"', "&#39;": "'" };
  return row.replace(/<[^>]*>/g, " ").replace(/&[#\w]+;/g, (entity) => entities[entity] ?? " ").toLowerCase();
}

function show(first) {
  start = first;
  const stop = Math.min(start + pageRows, matches.length);
  body.innerHTML = matches.slice(start, stop).join("</tr>");
  const [from, to, total] = [start + 1, stop, matches.length].map((count) => count.toLocaleString("en"));
  byId("range").textContent = stop ? `${from}–${to} of ${total}` : "No scans";
  byId("previous").disabled = start === 0;
  byId("next").disabled = stop === matches.length;
}

function filter() {
  const openings = [...document.querySelectorAll("[name=status]:checked")].map((box) => `<tr class="${box.value}"`);
  const query = byId("search").value.trim().toLowerCase();
  if (query) texts ??= rows.map(plainText);
  matches = rows.filter((row, i) => openings.some((tag) => row.startsWith(tag)) && (!query || texts[i].includes(query)));
  show(0);
}

document.addEventListener("input", filter);
window.addEventListener("pageshow", filter); // coming back from a report restores the controls
byId("previous").onclick = () => show(start - pageRows);
byId("next").onclick = () => show(start + pageRows);
