"use strict";
const form = document.querySelector(".filters");
const table = document.querySelector("#violations table");
const rows = Array.from(table.tBodies, (body) => {
  const parts = [...body.rows[0].cells, ...body.querySelectorAll(".message")];
  return { body, text: parts.map((part) => part.textContent).join(" ").toLowerCase() };
});

function filter() {
  const { text, state, rank, count } = form.elements;
  const words = text.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const row of rows) {
    const fits = (!state.value || row.body.dataset.state === state.value)
      && Number(row.body.dataset.rank) >= Number(rank.value)
      && words.every((word) => row.text.includes(word));
    row.body.hidden = !fits;
    shown += fits;
  }
  count.value = `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")} shown`;
}

function sort(header) {
  const reverse = { ascending: "descending", descending: "ascending" };
  const order = reverse[header.getAttribute("aria-sort")] ?? header.querySelector("button").dataset.order;
  for (const cell of header.parentElement.cells) cell.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", order);
  const key = ({ body }) => {
    const cell = body.rows[0].cells[header.cellIndex];
    return cell.dataset.key ?? cell.textContent;
  };
  const { compare } = new Intl.Collator("en", { numeric: true });
  rows.sort((a, b) => (order === "ascending" ? 1 : -1) * compare(key(a), key(b)));
  table.append(...rows.map((row) => row.body));
}

function toggle(body) {
  const detail = body.rows[1];
  detail.hidden = !detail.hidden;
  body.querySelector("button").setAttribute("aria-expanded", !detail.hidden);
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
table.addEventListener("click", ({ target }) => {
  const header = target.closest("thead th");
  const summary = target.closest("tbody tr:first-child");
  if (header) sort(header);
  // A drag that selects text is not a click on its row.
  else if (summary && (target.closest("button") || getSelection().isCollapsed)) toggle(summary.parentElement);
});
for (const link of document.querySelectorAll(".more")) {
  link.addEventListener("click", () => {
    form.reset();
    form.elements.text.value = link.dataset.check;
    filter();
  });
}
if (!table.querySelector("[data-state=open]")) form.elements.state.value = "";
filter();
