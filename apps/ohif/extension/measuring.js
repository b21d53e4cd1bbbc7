// The panel's part for a landmark task. Frames are shown counted from 1, as OHIF's own corner text does.
/** @import { Session } from "./session.js" */
/** @import { Work } from "./work.js" */
import { button, html, present } from "./dom.js";
import { MAP_NAMES } from "./maps.js";
import { format } from "./scale.js";

const SOURCES = {
  none: "",
  model: "By the model.",
  suggested: "A guess that the model is not sure of. Check each point.",
  edited: "Edited, and not saved yet.",
  saved: "Your saved label.",
};

/** @param {Session} session */
export function measuring(session) {
  const measure = Object.assign(button("Measure", session.measure, "M"), { className: "primary" });
  const options = ["No overlay", ...MAP_NAMES].map((name) => html("option", {}, name));
  const map = html(
    "select",
    { ariaLabel: "Overlay", onchange: () => session.showMap(map.selectedIndex - 1) },
    ...options,
  );
  const [answer, points, reports] = [html("div"), html("div"), html("div")];
  const top = html("div", {}, html("div", { className: "bar" }, measure, map), answer);
  const bottom = html("div", {}, points, reports);

  session.addEventListener("change", () => {
    const work = session.work;
    top.hidden = bottom.hidden = !work?.measures;
    if (!work?.measures) return;
    measure.disabled = map.disabled = !work.task.version;
    answer.replaceChildren(...present(lengths(session, work)));
    points.replaceChildren(...present(landmarks(session, work)));
    reports.replaceChildren(...present(reporting(session, work)));
  });
  return { top, bottom };
}

/** @type {(session: Session, work: Work) => import("./dom.js").Child[]} */
function lengths(session, work) {
  const { result, source } = work;
  const own = work.lines.flatMap(({ name, length }) =>
    length ? [{ name, ...length, frame: work.frame, interval: null }] : [],
  );
  const model = Object.entries(result?.measurements ?? {}).map(([name, length]) => ({ name, ...length }));
  const rows = (source === "model" ? model : own).map((length) => {
    const show = () => (work.choose(length.name), session.go(length.frame), session.changed());
    const [low, high] = length.interval?.map((bound) => bound.toFixed(1)) ?? [];
    return html(
      "div",
      { className: "length" },
      html("div", { className: "bar spread" }, length.name, html("output", { ariaLabel: length.name }, format(length))),
      html(
        "div",
        { className: "bar spread faint" },
        button(`Frame ${length.frame + 1}`, show),
        low && `90%: ${low} to ${high}`,
      ),
    );
  });
  const inPixels = source !== "model" && own.some(({ unit }) => unit === "px");
  const declined = result?.status === "declined";
  return [
    declined && html("p", { className: "declined" }, `Declined. ${result.reason}`),
    ...rows,
    html("p", { className: "faint" }, SOURCES[source], source === "model" && !declined && ` ${result?.reason ?? ""}`),
    inPixels && html("p", { className: "faint" }, work.cine.reason ?? "The line is not within one calibrated region."),
    source === "model" &&
      result?.draft &&
      html("p", { className: "declined" }, "Draft model: checked on few patients."),
  ];
}

/** @type {(session: Session, work: Work) => import("./dom.js").Child[]} */
function landmarks(session, work) {
  const chips = work.task.labels.map((name) => {
    const placed = name in work.points;
    const toggle = () => {
      if (placed) work.place(name, undefined, work.frame);
      session.placing = placed || session.placing === name ? undefined : name;
      session.changed();
    };
    const title = placed ? "Remove it: it is out of view" : "Place it with the next click";
    const className = session.placing === name ? "primary" : "";
    return Object.assign(button(placed ? `${name} ×` : `Place ${name}`, toggle), { title, className });
  });
  const carry = () => ((work.frame = session.frame), work.edited(), session.changed());
  return [
    html("div", { className: "bar" }, ...chips),
    session.placing &&
      html("p", { className: "faint" }, `Find the frame, then click on ${session.placing}. Esc stops.`),
    Object.keys(work.points).length > 0 &&
      html("div", { className: "bar" }, button("Move the points to this frame", carry)),
  ];
}

/** @type {(session: Session, work: Work) => import("./dom.js").Child[]} */
function reporting(session, work) {
  if (!work.lines.some(({ length }) => length?.unit === "mm")) return [];
  return [
    html("h3", {}, `Report, ${work.source === "model" ? "machine-made" : "confirmed by you"}`),
    html(
      "div",
      { className: "bar" },
      button("Save report", () => session.report("save")),
      button("Download", () => session.report("download")),
      session.info?.datastore.pacs && button("Send to PACS", () => session.report("send")),
    ),
  ];
}
