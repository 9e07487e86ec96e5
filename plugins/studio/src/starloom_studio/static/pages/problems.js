import { useQuery } from "../queries.js";
import { apiPost } from "../api.js";
import { html } from "../libraries.js";
import { ProblemList } from "../parts/problems.js";
import { Answered, Empty, Status } from "../parts/states.js";
import { written } from "../format.js";

export function ProblemsPage() {
  const answer = useQuery("problems");
  const hasErrors = answer.data?.some((each) => each.severity === "error");
  const errorsFirst = (problems) =>
    problems.toSorted((a, b) => a.severity.localeCompare(b.severity));
  return html`
    <header class="title">
      <h1>Problems</h1><span class="muted">Checked again whenever you save a file of the model.</span>
      <button class="end" title="After a source has changed" onClick=${() => apiPost("refresh")}>
        Check now
      </button>
    </header>
    <section class="card" aria-label="Validation">
      <header><h2>Errors and warnings</h2></header>
      <${Answered} answer=${answer}>${(problems) =>
        problems.length
          ? html`<${ProblemList} problems=${errorsFirst(problems)} />`
          : html`<${Empty} title="The model is valid">It has no errors and no warnings.<//>`}
      <//>
    </section>
    <section class="card" aria-label="Difference">
      <header><h2>Design against published</h2></header>
      ${
        hasErrors
          ? html`<${Empty} title="Nothing to compare yet">Correct the errors first.<//>`
          : html`<${Difference} />`
      }
    </section>`;
}

function Difference() {
  return html`
    <${Answered} answer=${useQuery("diff")}>${({ settings, pipelines }) =>
      settings.length + pipelines.length
        ? html`
        <ul class="changes">
          ${
            settings.length > 0 &&
            html`
            <li><p><strong>Settings</strong></p><${Changes} changes=${settings} /></li>`
          }
          ${pipelines.map(
            ({ name, kind, cost, reason, changes }) => html`
            <li>
              <p>
                <strong>${name}</strong><${Status} status=${kind} hint="" />
                <span class="muted">Needs ${cost === "nothing" ? cost : `a ${cost}`}: ${reason}</span>
              </p>
              <${Changes} changes=${changes} />
            </li>`,
          )}
        </ul>`
        : html`<${Empty} title="There is no difference">The warehouse has the model as it is designed.<//>`}
    <//>`;
}

function Changes({ changes }) {
  return html`
    <dl class="options">
      ${changes.map(
        ({ what, before, after }) => html`
        <dt>${what}</dt>
        <dd>
          ${before !== null && html`<del>${written(before)}</del>`}
          ${after !== null && html`<ins>${written(after)}</ins>`}
        </dd>`,
      )}
    </dl>`;
}
