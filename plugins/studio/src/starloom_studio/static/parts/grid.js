// Rows in a grid. Tabulator takes strings for HTML, so it is given only elements.
import { Tabulator, html, useEffect, useMemo, useRef, useState } from "../libraries.js";
import { counted } from "../format.js";

// `sort` is { column, isDescending }. Without `onSort`, it sorts the rows that it has.
export function Grid({ table, sort, onSort }) {
  const holder = useRef();
  const focused = useRef(null);
  const scrolled = useRef(0);
  const [ownSort, setOwnSort] = useState(null);
  const order = onSort ? sort : ownSort;
  const content = useMemo(() => JSON.stringify(table), [table]);

  useEffect(() => {
    // Tabulator builds later, and may be replaced before that, so each grid gets its own element.
    const frame = holder.current.appendChild(document.createElement("div"));
    const grid = new Tabulator(frame.appendChild(document.createElement("div")), {
      data: (onSort ? table.rows : sorted(table, order)).map((row) => ({ ...row })),
      layout: "fitDataFill",
      maxHeight: "min(62vh, 640px)",
      columnDefaults: { maxInitialWidth: 480 },
      columns: table.columns.map((column, position) => ({
        field: String(position),
        cssClass: column.is_number ? "number" : "",
        titleFormatter: () =>
          heading(column.name, order, (next) => {
            focused.current = position;
            (onSort ?? setOwnSort)(next);
          }),
        formatter: (cell) => shown(cell.getValue()),
      })),
    });
    const built = new Promise((resolve) => grid.on("tableBuilt", resolve));
    built.then(() => {
      keepAligned(frame, scrolled);
      frame.querySelectorAll(".heading")[focused.current]?.focus();
    });
    return () => {
      if (!frame.contains(document.activeElement)) focused.current = null;
      frame.remove();
      built.then(() => grid.destroy());
    };
  }, [content, onSort ? null : ownSort]);

  const count = counted(table.rows.length, "row");
  const caveat = ownSort ? " Only these are sorted." : "";
  return html`
    <div class="grid" ref=${holder} />
    <p class="footnote">${table.has_more ? `The first ${count}; there are more.${caveat}` : count}</p>`;
}

// Tabulator moves the headings with the rows, but not the rows with a heading that gets the focus.
function keepAligned(frame, scrolled) {
  const headings = frame.querySelector(".tabulator-header-contents");
  const rows = frame.querySelector(".tabulator-tableholder");
  headings.scrollLeft = rows.scrollLeft = scrolled.current;
  rows.addEventListener("scroll", () => (scrolled.current = rows.scrollLeft));
  headings.addEventListener("focusin", ({ target }) => {
    target.scrollIntoView({ block: "nearest", inline: "nearest" });
    rows.scrollLeft = headings.scrollLeft;
  });
}

function heading(name, sort, onSort) {
  const own = sort?.column === name ? sort : null;
  const button = Object.assign(document.createElement("button"), {
    className: `heading ${own ? (own.isDescending ? "descending" : "ascending") : ""}`,
    textContent: name,
    title: "Sort",
  });
  button.onclick = () => onSort(own?.isDescending ? null : { column: name, isDescending: !!own });
  return button;
}

function shown(value) {
  return Object.assign(document.createElement("span"), {
    className: value === null ? "null" : "",
    textContent: value?.replace(/\r\n?|\n/g, "↵") ?? "NULL",
    title: value?.length > 40 ? value : "",
  });
}

function sorted({ columns, rows }, sort) {
  const position = columns.findIndex((column) => column.name === sort?.column);
  if (position < 0) return rows;
  const compare = columns[position].is_number ? byAmount : (a, b) => a.localeCompare(b);
  return rows.toSorted(({ [position]: a }, { [position]: b }) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return sort.isDescending ? compare(b, a) : compare(a, b);
  });
}

// Two long numbers may round to the same float. They have the same scale, so compare their digits.
function byAmount(a, b) {
  const digits = (text) => BigInt(text.replace(".", ""));
  return a - b || (/^[-.\d]+$/.test(a + b) ? Number(digits(a) - digits(b)) : 0);
}
