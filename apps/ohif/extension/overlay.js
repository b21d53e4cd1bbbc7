// Calipers, points and maps over the active viewport. They are drawn again with every frame, zoom and pan.
/** @import { Session } from "./session.js" */
/** @import { Work } from "./work.js" */
import { dataOf, html, onDrag, svg } from "./dom.js";
import { paint } from "./maps.js";
import { format } from "./scale.js";

/** @param {Session} session */
export function mountOverlay(session) {
  const { viewer } = session;
  const [map, marks] = [html("canvas"), svg("svg")];
  const layer = html("div", { className: "cinelabel-overlay" }, map, marks);

  onDrag(marks, (event) => {
    const [work, held] = [session.work, dataOf(event, "landmark")];
    const name = held ?? session.placing;
    if (!work || !name) return undefined;
    session.stop();
    // A point that is taken a little off its centre must not jump.
    const [[x, y], [fromX, fromY]] = [viewer.toImage(event), held ? work.points[held] : viewer.toImage(event)];
    const move = (/** @type {PointerEvent} */ to) => {
      const [toX, toY] = viewer.toImage(to);
      work.place(name, [fromX + toX - x, fromY + toY - y], session.frame);
      session.changed();
    };
    if (!held) {
      session.placing = work.task.labels.find((other) => other !== name && !work.points[other]);
      move(event);
    }
    return move;
  });
  // While points are being placed this layer covers the picture, and the wheel must still turn its frames.
  marks.addEventListener("wheel", (event) => viewer.viewport?.element.dispatchEvent(new WheelEvent("wheel", event)), {
    passive: true,
  });

  function draw() {
    const [work, element] = [session.work, viewer.viewport?.element];
    if (!work?.measures || !element || viewer.shown?.instance !== session.instance) return layer.remove();
    if (layer.previousSibling !== element) element.after(layer);
    layer.classList.toggle("placing", Boolean(session.placing));
    marks.replaceChildren(...(session.frame === work.frame ? calipers(work, session) : []));
    map.hidden = session.map < 0 || !work.maps;
    if (map.hidden || !work.maps) return;
    const { width, height, origin, cell } = work.maps;
    Object.assign(map, { width, height });
    map.getContext("2d")?.putImageData(paint(work.maps, session.map, session.frame), 0, 0);
    /** @type {(x: number, y: number) => number[]} From the corner of a cell. */
    const at = (x, y) => viewer.toScreen([origin[0] + (x - 0.5) * cell[0], origin[1] + (y - 0.5) * cell[1]]);
    const [[x, y], across, down] = [at(0, 0), at(1, 0), at(0, 1)];
    map.style.transform = `matrix(${[across[0] - x, across[1] - y, down[0] - x, down[1] - y, x, y]})`;
  }
  session.addEventListener("change", draw);
  session.addEventListener("frame", draw);
}

/** @type {(work: Work, session: Session) => SVGElement[]} */
function calipers(work, { viewer }) {
  const lines = work.lines.map(({ name, ends, length }) => {
    const [[x1, y1], [x2, y2]] = ends.map(viewer.toScreen);
    const caption = length ? `${name} ${format(length)}` : name;
    const place = { x: Math.max(x1, x2) + 26, y: (y1 + y2) / 2 + 5, class: "value" };
    return svg("g", {}, svg("line", { x1, y1, x2, y2 }), svg("text", place, caption));
  });
  const points = Object.entries(work.points).map(([name, point]) => {
    const [x, y] = viewer.toScreen(point);
    const cross = svg("path", { d: `M${x - 6} ${y}h12M${x} ${y - 6}v12` });
    const handle = svg("circle", { cx: x, cy: y, r: 11, "data-landmark": name });
    return svg("g", {}, cross, svg("text", { x, y: y - 16, "text-anchor": "middle" }, name), handle);
  });
  return [svg("g", { class: work.source }, ...lines, ...points)];
}
