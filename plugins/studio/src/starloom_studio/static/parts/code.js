// SQL, and a step's options.
import { html } from "../libraries.js";
import { written } from "../format.js";

const TOKENS = /('(?:[^']|'')*'|"(?:[^"]|"")*"|\b[A-Z_]{2,}\b)/;

export function Sql({ text }) {
  const kind = (token) => ({ "'": "literal", '"': "" })[token[0]] ?? "keyword";
  return html`
    <pre class="sql" tabindex="0">${text
      .split(TOKENS)
      .map((part, position) =>
        position % 2 ? html`<span class=${kind(part)}>${part}</span>` : part,
      )}</pre>`;
}

export function Options({ options }) {
  const isMapping = (value) => value && typeof value === "object" && !Array.isArray(value);
  return html`
    <dl class="options">
      ${Object.entries(options).map(
        ([name, value]) => html`
        <dt>${name}</dt>
        <dd>
          ${
            isMapping(value)
              ? html`<${Options} options=${value} />`
              : html`<code>${written(value)}</code>`
          }
        </dd>`,
      )}
    </dl>`;
}
