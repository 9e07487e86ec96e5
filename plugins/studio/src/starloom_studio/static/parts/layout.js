// Places a graph's nodes from left to right. Parts that no edge joins are laid out each by itself,
// which is far quicker, and then set in rows.
import { dagre } from "../libraries.js";

export const NODE = { width: 184, height: 52 };
const GAP = 36;
const SHAPE = 1.8;
const MANY_NODES = 200;

export function laidOut(ids, edges) {
  const parts = connectedParts(ids, edges)
    .map(placed)
    .sort((a, b) => b.height - a.height);
  const area = parts.reduce((sum, part) => sum + (part.width + GAP) * (part.height + GAP), 0);
  const room = Math.max(Math.sqrt(area * SHAPE), ...parts.map((part) => part.width));
  const whole = { places: new Map(), paths: [], width: 0, height: 0 };
  let [left, top] = [0, 0];
  for (const part of parts) {
    if (left && left + part.width > room) [left, top] = [0, whole.height + GAP];
    const moved = ({ x, y }) => ({ x: x + left, y: y + top });
    for (const [id, centre] of part.centres) whole.places.set(id, moved(centre));
    for (const { edge, points } of part.routes)
      whole.paths.push({ ...edge, d: curve(points.map(moved)) });
    whole.width = Math.max(whole.width, left + part.width);
    whole.height = Math.max(whole.height, top + part.height);
    left += part.width + 2 * GAP;
  }
  return whole;
}

function connectedParts(ids, edges) {
  const partOf = new Map(ids.map((id) => [id, { ids: [id], edges: [] }]));
  for (const edge of edges) {
    const [kept, joined] = [partOf.get(edge.from), partOf.get(edge.to)];
    if (kept !== joined) {
      kept.ids.push(...joined.ids);
      kept.edges.push(...joined.edges);
      for (const id of joined.ids) partOf.set(id, kept);
    }
    kept.edges.push(edge);
  }
  return [...new Set(partOf.values())];
}

function placed({ ids, edges }) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  const ranker = ids.length > MANY_NODES ? "tight-tree" : "network-simplex"; // The first is quicker.
  graph.setGraph({ ranker, rankdir: "LR", nodesep: 22, ranksep: 64, edgesep: 14 });
  const keys = new Map(ids.map((id, position) => [id, `n${position}`]));
  const ends = (edge, position) => [keys.get(edge.from), keys.get(edge.to), `e${position}`];
  for (const key of keys.values()) graph.setNode(key, { ...NODE });
  edges.map(ends).forEach(([from, to, name]) => graph.setEdge(from, to, {}, name));
  dagre.layout(graph);
  const centres = new Map(ids.map((id) => [id, graph.node(keys.get(id))]));
  const drawn = new Map();
  const routes = edges.map((edge, position) => {
    // Edges with the same ends would hide each other.
    const pair = `${keys.get(edge.from)} ${keys.get(edge.to)}`;
    const twins = drawn.get(pair) ?? 0;
    drawn.set(pair, twins + 1);
    const side = (id, sign) => ({
      x: centres.get(id).x + (sign * NODE.width) / 2,
      y: centres.get(id).y + (twins % 3) * 11,
    });
    // Every other point is in a column of nodes, where the edge must keep to its lane.
    const lanes = graph
      .edge(...ends(edge, position))
      .points.slice(1, -1)
      .filter((_, index) => index % 2)
      .flatMap(({ x, y }) => [
        { x: x - NODE.width / 2, y },
        { x: x + NODE.width / 2, y },
      ]);
    return { edge, points: [side(edge.from, 1), ...lanes, side(edge.to, -1)] };
  });
  return { centres, routes, width: graph.graph().width, height: graph.graph().height };
}

function curve([first, ...rest]) {
  let last = first;
  const bends = rest.map((point) => {
    const middle = (last.x + point.x) / 2;
    const bend = `C${middle},${last.y} ${middle},${point.y} ${point.x},${point.y}`;
    last = point;
    return bend;
  });
  return `M${first.x},${first.y}${bends.join("")}`;
}
