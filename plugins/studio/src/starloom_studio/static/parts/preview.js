// The rows after a step. Sorting and filters cover all of them, not only those that are shown.
import { useQuery } from "../queries.js";
import { html, useState } from "../libraries.js";
import { Downloads } from "./downloads.js";
import { Filters } from "./filters.js";
import { Grid } from "./grid.js";
import { Answered, Notes, Notice } from "./states.js";

export function Preview({ pipeline, step }) {
  const [where, setWhere] = useState([]);
  const [chosenSort, setSort] = useState(null);
  const sort = step.columns.some((c) => c.name === chosenSort?.column) ? chosenSort : null;
  const order = sort ? [`${sort.column} ${sort.isDescending ? "desc" : "asc"}`] : [];
  const asked = { pipeline, step: step.number, where, order_by: order };
  const columns = step.columns
    .filter((c) => !c.sensitive)
    .map((c) => ({ path: [c.name], type: c.type }));
  return html`
    <div class="toolbar">
      <${Filters} columns=${columns} conditions=${where} onChange=${setWhere} />
      <${Downloads} from="preview" asked=${asked} name=${pipeline} />
    </div>
    <${Answered} answer=${useQuery("preview", asked)}>${(table) => html`
      ${
        !table.is_from_warehouse &&
        html`
        <${Notice}>Read from the sources just now, as the warehouse lacks some of its inputs.<//>`
      }
      <${Notes} notes=${table.notes} />
      <${Grid} table=${table} sort=${sort} onSort=${setSort} />`}
    <//>`;
}
