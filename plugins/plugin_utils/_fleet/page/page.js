"use strict";

const root = document.documentElement;
const table = document.getElementById("fleet");
const headings = [...table.tHead.rows[0].cells];
const hosts = [...table.tBodies];
const find = document.getElementById("find");
const showButtons = [...document.querySelectorAll("#show button")];
const collator = new Intl.Collator("en", { numeric: true });
const SHOWS = {
  all: () => true,
  problems: (host) => host.dataset.status !== "ok",
  free: (host) => Number(host.dataset.free) > 0,
};
let show = "all";

function filter() {
  // A word in quotes must match whole, so that "l4" leaves out an L40.
  const words = find.value.toLowerCase().split(/\s+/).map((word) => word.replaceAll('"', " "));
  let shown = 0;
  for (const host of hosts) {
    host.hidden = !(SHOWS[show](host) && words.every((word) => ` ${host.dataset.search} `.includes(word)));
    shown += host.hidden ? 0 : 1;
  }
  for (const button of showButtons) button.setAttribute("aria-pressed", button.dataset.show === show);
  const total = `${hosts.length.toLocaleString("en")} ${hosts.length === 1 ? "host" : "hosts"}`;
  document.getElementById("shown").value = shown === hosts.length ? total : `${shown.toLocaleString("en")} of ${total}`;
  document.getElementById("nothing").hidden = shown > 0;
}

function sort(heading) {
  const opposite = { ascending: "descending", descending: "ascending" };
  const order = opposite[heading.getAttribute("aria-sort")] || heading.dataset.first || "ascending";
  for (const each of headings) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const sign = order === "ascending" ? 1 : -1;
  const keyed = hosts.map((host) => [host.rows[0].cells[heading.cellIndex]?.dataset.key || "", host]);
  // What is unknown is neither high nor low, so it comes last both ways.
  keyed.sort(([a], [b]) => (a === "") - (b === "") || sign * collator.compare(a, b));
  // Moving rows one by one within a table that is on the page takes seconds at a thousand hosts.
  const frame = table.parentNode;
  table.remove();
  table.append(...keyed.map(([, host]) => host));
  frame.append(table);
  heading.querySelector("button").focus({ preventScroll: true });
}

function setOpen(host, open) {
  const template = host.querySelector("template");
  if (template) template.replaceWith(template.content);
  host.classList.toggle("open", open);
  host.rows[1].hidden = !open;
  host.querySelector("button").setAttribute("aria-expanded", open);
}

// #host=NAME opens one host and #find=WORDS filters, so that a view can be sent to someone.
function followLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  if (!link.has("host") && !link.has("find")) return;
  find.value = link.get("find") || "";
  show = "all";
  filter();
  const host = hosts.find((each) => each.dataset.host === link.get("host"));
  if (host) setOpen(host, true);
  (host || document.getElementById("hosts")).scrollIntoView();
}

document.addEventListener("click", ({ target }) => {
  const heading = target.closest("#fleet > thead th");
  const row = target.closest("tr.host");
  if (heading) sort(heading);
  if (row) setOpen(row.parentNode, !row.parentNode.classList.contains("open"));
  if (target.dataset.show) {
    show = target.dataset.show;
    filter();
  }
  if (target.id === "theme") root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
  if (target.hash && target.hash === location.hash) followLink();
});
find.addEventListener("input", filter);
window.addEventListener("hashchange", followLink);
root.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
followLink();
