// Confidence frame by frame, with key frames or clips. A click goes to a frame, and a clip's ends can be dragged.
/** @import { Session } from "./session.js" */
import { dataOf, html, onDrag, svg } from "./dom.js";

const [WIDTH, HEIGHT] = [1000, 100];

/** @param {Session} session */
export function timeline(session) {
  const [marks, cursor] = [svg("g"), svg("line", { class: "cursor", y1: 0, y2: HEIGHT })];
  const box = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-label": "Timeline" };
  const chart = svg("svg", box, marks, cursor);
  const [legend, position] = [html("span"), html("span")];
  const step = () => WIDTH / (session.work?.cine.frames ?? 1);

  onDrag(chart, (event) => {
    const [work, end] = [session.work, dataOf(event, "end")];
    if (!work) return undefined;
    const move = (/** @type {PointerEvent} */ to) => {
      const { left, width } = chart.getBoundingClientRect();
      // An end is the edge between two frames; a click means the frame under it.
      const shift = end === "start" ? 0.5 : end === "end" ? -0.5 : 0;
      const at = Math.floor(((to.clientX - left) / width) * work.cine.frames + shift);
      const frame = Math.min(Math.max(at, 0), work.cine.frames - 1);
      if (end === "start" || end === "end") work.moveEnd(end, frame);
      session.go(frame);
      if (end) session.changed();
    };
    if (end) work.chosen = Number(dataOf(event, "clip"));
    else move(event);
    return move;
  });

  /** @type {(first: number, last: number, kind: string) => SVGElement} */
  const band = (first, last, kind) =>
    svg("rect", { x: first * step(), width: (last - first + 1) * step(), height: HEIGHT, class: kind });

  function draw() {
    const work = session.work;
    const values = work?.result?.evidence.confidence ?? work?.result?.evidence.score ?? [];
    const curve = values.map((value, frame) => `${(frame + 0.5) * step()},${HEIGHT - 4 - value * (HEIGHT - 8)}`);
    const clips = work?.clips ?? [];
    const ends = clips.flatMap(({ start, end }, clip) =>
      Object.entries({ start: start * step(), end: (end + 1) * step() }).map(([name, x]) =>
        svg("rect", { x: x - 14, width: 28, height: HEIGHT, class: "end", "data-end": name, "data-clip": clip }),
      ),
    );
    marks.replaceChildren(
      ...(work?.result?.key_frames ?? []).map((frame) => band(frame, frame, "key")),
      ...clips.map(({ start, end }, n) => band(start, end, n === work?.chosen ? "clip chosen" : "clip")),
      ...(work && Object.keys(work.points).length ? [band(work.frame, work.frame, "labelled")] : []),
      svg("polyline", { points: curve.join(" ") }),
      ...ends,
    );
    legend.textContent = !values.length ? "" : work?.measures ? "Confidence and key frames" : "Score and clips";
    follow();
  }

  function follow() {
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, String((session.frame + 0.5) * step()));
    position.textContent = session.work ? `Frame ${session.frame + 1} of ${session.work.cine.frames}` : "";
  }
  session.addEventListener("change", draw);
  session.addEventListener("frame", follow);
  return html(
    "div",
    { className: "timeline" },
    chart,
    html("div", { className: "bar spread faint" }, legend, position),
  );
}
