// Each column's NULLs, range and histogram.
import { html } from "../libraries.js";
import { counted, number } from "../format.js";

export function Profile({ profile: { columns, count } }) {
  return html`
    <table class="profile">
      <thead>
        <tr><th>Column</th><th>NULLs</th><th class="number">Distinct</th><th>Range</th><th>Values</th></tr>
      </thead>
      <tbody>
        ${columns.map(
          (column) => html`
          <tr>
            <th scope="row">${column.name}<small><code>${column.type}</code></small></th>
            <td class="nulls">
              <span class="bar"><i style=${{ width: `${(100 * column.nulls) / (count || 1)}%` }} /></span>
              ${number(column.nulls)}
            </td>
            <td class="number">${number(column.distinct)}</td>
            <td class="range" title=${range(column)}>${range(column)}</td>
            <td><${Histogram} bars=${column.histogram} /></td>
          </tr>`,
        )}
      </tbody>
    </table>`;
}

function range({ least, greatest }) {
  return least === greatest ? (least ?? "") : `${least} – ${greatest}`;
}

function Histogram({ bars }) {
  const most = Math.max(...bars.map((bar) => bar.count));
  const told = (bar) => `${range(bar) || "No value"}: ${counted(bar.count, "row")}`;
  return (
    bars.length > 0 &&
    html`
    <div class="histogram" role="img" aria-label=${bars.map(told).join("; ")}>
      ${bars.map(
        (bar) => html`
        <span title=${told(bar)}><i style=${{ height: `${(100 * bar.count) / most}%` }} /></span>`,
      )}
    </div>`
  );
}
