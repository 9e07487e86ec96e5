// All that a column is made from, and all that is made from it.
import { useQuery } from "../queries.js";
import { html, useEffect, useRef } from "../libraries.js";
import { link, linkHere } from "../route.js";
import { Graph } from "./graph.js";
import { Icon } from "./icon.js";
import { Answered } from "./states.js";

const idOf = ({ kind, name, column }) => JSON.stringify([kind, name, column]);

export function Lineage({ pipeline, column }) {
  const card = useRef();
  useEffect(() => card.current.focus(), [column]);
  return html`
    <section class="card lineage" aria-label="Lineage" tabindex="-1" ref=${card}>
      <header>
        <h2>Lineage of ${column}</h2>
        <a class="button quiet" aria-label="Close the lineage" href=${linkHere({ column: null })}>
          <${Icon} name="close" />
        </a>
      </header>
      <${Answered} answer=${useQuery("lineage")}>${(links) => html`
        <${Graph} ...${around({ kind: "pipeline", name: pipeline, column }, links)} isInline
          label="Lineage of ${column}" legend=${["computed", "copied"]} />`}
      <//>
    </section>`;
}

function around(thing, links) {
  const found = [
    ...followed(thing, links, "to", "origin"),
    ...followed(thing, links, "origin", "to"),
  ];
  const things = new Map(
    [thing, ...found.flatMap((each) => [each.origin, each.to])].map((t) => [idOf(t), t]),
  );
  return {
    nodes: [...things].map(([id, { kind, name, column }]) => ({
      id,
      title: column ?? name,
      detail: kind === "measure" ? "measure" : name,
      kind: id === idOf(thing) ? "chosen" : kind,
      href: kind === "pipeline" ? link("pipeline", { name, column }) : null,
    })),
    edges: found.map(({ origin, to, how }) => ({
      from: idOf(origin),
      to: idOf(to),
      isDashed: how === "copy",
    })),
  };
}

function followed(thing, links, near, far) {
  const linksAt = Map.groupBy(links, (each) => idOf(each[near]));
  const reached = new Set([idOf(thing)]);
  for (const id of reached) for (const each of linksAt.get(id) ?? []) reached.add(idOf(each[far]));
  return [...reached].flatMap((id) => linksAt.get(id) ?? []);
}
