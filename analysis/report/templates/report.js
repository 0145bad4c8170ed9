// Numbers sort by their value, not their text, and empty cells go last either way.
function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const numeric = header.classList.contains("number");
  const compare = (a, b) => {
    if (!numeric) return direction * a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
    const [x, y] = [a, b].map((cell) => Number(cell.dataset.value?.replace("inf", "Infinity")));
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : direction * ((x > y) - (x < y));
  };
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[header.cellIndex], b.cells[header.cellIndex])));
  for (const other of header.parentElement.children) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
}

for (const header of document.querySelectorAll(".sortable th")) {
  header.addEventListener("click", () => sortBy(header));
  header.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    sortBy(header);
  });
}

// A row stays if it holds every word that is typed.
for (const filter of document.querySelectorAll(".filter")) {
  const rows = [...filter.nextElementSibling.querySelectorAll("tbody tr")];
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
  filter.addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    rows.forEach((row, place) => (row.hidden = !words.every((word) => texts[place].includes(word))));
    const shown = rows.filter((row) => !row.hidden).length;
    filter.querySelector("output").value = shown < rows.length ? `${shown} of ${rows.length} rows` : "";
  });
}

addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
});
