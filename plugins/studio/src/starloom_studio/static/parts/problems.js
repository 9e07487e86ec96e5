import { html } from "../libraries.js";
import { link } from "../route.js";
import { place } from "../format.js";
import { Status } from "./states.js";

export function ProblemList({ problems }) {
  return html`
    <ul class="problems">
      ${problems.map(
        (problem) => html`
        <li>
          <${Status} status=${problem.severity} />
          <div>
            <p>${problem.message}</p>
            <small>
              ${problem.file && html`<code>${place(problem)}</code>`}
              ${
                problem.pipeline &&
                html`
                <a href=${link("pipeline", { name: problem.pipeline })}>${problem.pipeline}</a>`
              }
              ${problem.check && html`<span>check: ${problem.check}</span>`}
            </small>
          </div>
        </li>`,
      )}
    </ul>`;
}
