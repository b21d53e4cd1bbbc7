// Labels as the panel holds them, and as the server stores them. Nothing here touches the page.
/** @import { FrameLabel, Label, Result, Shapes, Span, Stored, Task } from "./types.js" */

export const NOTHING = "nothing";
export const SKIP = "skip";
export const PHASES = /** @type {const} */ (["ED", "ES"]);

/** @param {number} frame */
export const frameKey = (frame) => `frame ${frame}`;

/** @param {string} view */
export const viewKey = (view) => `view ${view.trim().toLowerCase()}`;

/** @param {Label} label A rater has one label under each key: per frame, per view, or for the whole cine. */
export const keyOf = (label) =>
  label.kind === "frame" ? frameKey(label.frame) : label.kind === "view" ? viewKey(label.view) : label.kind;

/** @type {(stored: Stored) => Label} */
export function labelOf({ skip, nothing, view, start, end, frame, landmarks, shapes, phase }) {
  if (skip) return { kind: SKIP };
  if (start !== undefined && end !== undefined) return { kind: "view", view: view ?? "", clips: [{ start, end }] };
  if (nothing) return view ? { kind: "view", view, clips: [] } : { kind: NOTHING };
  const points = Object.entries(landmarks ?? {}).flatMap(([name, point]) => (point ? [[name, [point]]] : []));
  const drawn = { ...Object.fromEntries(points), ...shapes };
  return { kind: "frame", frame: frame ?? 0, shapes: drawn, phase, view: view ?? undefined };
}

/** @type {(records: Stored[]) => Map<string, Label>} The server stores each clip of a view apart. */
export function labelsOf(records) {
  /** @type {Map<string, Label>} */
  const labels = new Map();
  for (const label of records.map(labelOf)) {
    const earlier = labels.get(keyOf(label));
    if (label.kind === "view" && earlier?.kind === "view") label.clips = joined([...earlier.clips, ...label.clips]);
    labels.set(keyOf(label), label);
  }
  return labels;
}

/** @type {(label: Label) => Stored[]} What the server is sent. Equal labels give equal JSON. */
export function recordsOf(label) {
  if (label.kind === "view") {
    const clips = joined(label.clips).map((clip, n) => ({ view: label.view, ...clip, another: n > 0 }));
    return clips.length ? clips : [{ view: label.view, nothing: true }];
  }
  if (label.kind !== "frame") return [{ [label.kind]: true }];
  const lists = Object.entries(label.shapes).sort(([a], [b]) => (a < b ? -1 : 1));
  const points = lists.flatMap(([name, list]) => (list.length === 1 ? [[name, list[0]]] : []));
  const shapes = lists.filter(([, list]) => list.length > 1);
  return [
    {
      frame: label.frame,
      landmarks: Object.fromEntries(points),
      shapes: shapes.length ? Object.fromEntries(shapes) : undefined,
      phase: label.phase ?? undefined,
      view: label.view,
    },
  ];
}

/** @type {(a: Label | undefined, b: Label | undefined) => boolean} Of two labels under one key. */
export function same(a, b) {
  const [first, second] = [a, b].map(
    (one) => one && recordsOf(one).map((record) => ({ ...record, view: one.kind === "frame" && one.view })),
  );
  return JSON.stringify(first) === JSON.stringify(second);
}

/** @type {(a: FrameLabel, b: FrameLabel) => boolean} */
export const sameShapes = (a, b) => same(a, { ...a, shapes: b.shapes });

/** @type {(result: Result, task: Task) => Label[]} One for each key frame, with the result's own frame first. */
export function proposalsOf(result, task) {
  const clips = result.clips?.map((clip) => ({ ...clip, scoreKind: result.score_kind }));
  if (clips) return [{ kind: "view", view: result.view ?? "", clips }];
  const [view, quantities] = [task.views.find((one) => one === result.view), Object.values(result.measurements ?? {})];
  return Object.entries(result.drawings ?? {})
    .filter(([, shapes]) => Object.keys(shapes).length)
    .map(([at, shapes]) => {
      const phase = quantities.find((one) => one.phase && one.frame === Number(at))?.phase;
      return /** @type {FrameLabel} */ ({ kind: "frame", frame: Number(at), shapes, phase, view });
    })
    .sort((a, b) => Number(b.frame === result.frame) - Number(a.frame === result.frame));
}

/** @param {Label} label Frames are counted from 1, as in OHIF's own corner text. */
export function describe(label) {
  if (label.kind === "frame") return `Frame ${label.frame + 1}${label.phase ? ` (${label.phase})` : ""}`;
  if (label.kind !== "view") return label.kind === SKIP ? "Skipped" : "Nothing to label";
  return `${label.view || "unnamed"}: ${label.clips.map(({ start, end }) => `${start + 1} to ${end + 1}`).join(", ") || "absent"}`;
}

/** @param {Span[]} clips In order, and with those that overlap made one: the server would keep only the last. */
function joined(clips) {
  /** @type {Span[]} */
  const apart = [];
  for (const { start, end } of clips.toSorted((a, b) => a.start - b.start)) {
    const last = apart.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else apart.push({ start, end });
  }
  return apart;
}
