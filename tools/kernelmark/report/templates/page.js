for (const figure of document.querySelectorAll("section > figure")) drawPlot(figure);

for (const picker of document.querySelectorAll(".picker")) {
  const select = picker.querySelector("select");
  const choices = picker.querySelectorAll(".choice");
  const show = () => {
    choices.forEach((choice, index) => (choice.hidden = index !== select.selectedIndex));
    choices[select.selectedIndex].querySelectorAll("figure:empty").forEach(drawPlot);
  };
  select.addEventListener("change", show);
  show();
}

const byName = new Intl.Collator("en", { numeric: true }).compare;

// Cells without a number go last, whichever way the others run.
function byNumber(a, b, direction) {
  return isNaN(a) || isNaN(b) ? isNaN(a) - isNaN(b) : direction * (a - b);
}

function sortRows(body, heading) {
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");

  const keyed = Array.from(body.rows, (row) => ({ row, text: row.cells[heading.cellIndex].textContent }));
  keyed.sort((a, b) =>
    heading.cellIndex === 0
      ? direction * byName(a.text, b.text)
      : byNumber(parseFloat(a.text), parseFloat(b.text), direction),
  );
  body.replaceChildren();
  for (const { row } of keyed) body.append(row);
}

function filterRows(body, query) {
  const words = query.toLowerCase().split(/\s+/).filter((word) => word && word !== "-");
  let shown = 0;
  for (const row of body.rows) {
    const text = row.cells[0].textContent.toLowerCase();
    row.hidden = !words.every((word) => (word.startsWith("-") ? !text.includes(word.slice(1)) : text.includes(word)));
    shown += !row.hidden;
  }
  return `${shown} of ${body.rows.length} rows`;
}

for (const sortable of document.querySelectorAll(".sortable")) {
  const body = sortable.querySelector("tbody");
  const input = sortable.querySelector("input");
  const filter = () => (sortable.querySelector("output").value = filterRows(body, input.value));
  input.addEventListener("input", filter);
  filter();
  for (const heading of sortable.querySelectorAll("th")) heading.addEventListener("click", () => sortRows(body, heading));
}
