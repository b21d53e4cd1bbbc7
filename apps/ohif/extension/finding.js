// The panel's part for a view task. Frames are shown counted from 1, as OHIF's own corner text does.
/** @import { Session } from "./session.js" */
/** @import { Work } from "./work.js" */
import { button, html, present } from "./dom.js";

/** @type {(session: Session, end: "start" | "end") => void} */
export function markEnd(session, end) {
  if (session.work && !session.work.measures) session.work.moveEnd(end, session.frame);
  session.changed();
}

/** @param {Session} session */
export function finding(session) {
  const views = html("datalist", { id: "cinelabel-views" });
  const view = html("input", { ariaLabel: "View", placeholder: "Name of the view" });
  view.setAttribute("list", views.id);
  view.oninput = () => {
    if (!session.work) return;
    session.work.view = view.value.trim();
    if (session.work.clips.length) session.work.edited();
    else session.work.source = "none"; // one view's absence says nothing of another's
    session.changed();
  };
  const picture = html("input", { type: "file", hidden: true, ariaLabel: "Query picture" });
  picture.onchange = () => session.find({}, picture.files?.[0]).then(() => (picture.value = ""));
  const searches = [
    Object.assign(
      button("Find", () => session.find({ view: view.value })),
      { className: "primary" },
    ),
    button("Like this frame", () => session.find({ query_frame: session.frame })),
    button("Like a picture…", () => picture.click()),
  ];
  const [answer, clips] = [html("div"), html("div")];
  const [byName, ...byExample] = searches;
  const top = html(
    "div",
    {},
    html("div", { className: "bar" }, view, views, byName),
    html("div", { className: "bar" }, ...byExample, picture),
    answer,
  );
  const ends = [
    button("Start here", () => markEnd(session, "start"), ","),
    button("End here", () => markEnd(session, "end"), "."),
  ];
  const bottom = html("div", {}, clips, html("div", { className: "bar" }, ...ends));

  session.addEventListener("change", () => {
    const work = session.work;
    top.hidden = bottom.hidden = !work || work.measures;
    if (!work || work.measures) return;
    for (const search of searches) search.disabled = !work.task.version;
    if (view.value.trim() !== work.view) view.value = work.view;
    if (views.textContent !== work.task.labels.join("")) {
      views.replaceChildren(...work.task.labels.map((name) => html("option", {}, name)));
    }
    const { status, reason } = (work.source === "model" && work.result) || {};
    const said =
      status === "absent" ? `Absent. ${reason}` : work.source === "edited" ? "Edited, and not saved yet." : reason;
    answer.replaceChildren(html("p", { className: status === "absent" ? "declined" : "faint" }, said));
    clips.replaceChildren(...present(clipRows(session, work)));
  });
  return { top, bottom };
}

/** @type {(session: Session, work: Work) => import("./dom.js").Child[]} */
function clipRows(session, work) {
  /** @param {() => void} edit */
  const editing = (edit) => () => (edit(), work.edited(), session.changed());
  const rows = work.clips.map(({ start, end, score }, n) => {
    const choose = () => ((work.chosen = n), session.go(start), session.changed());
    const name = button(`Frames ${start + 1} to ${end + 1}`, choose);
    name.className = n === work.chosen ? "chosen" : "";
    const remove = editing(() => (work.clips.splice(n, 1), (work.chosen = 0)));
    return html("div", { className: "bar spread" }, name, score?.toFixed(2), button("Remove", remove));
  });
  const add = editing(() => (work.chosen = work.clips.push({ start: session.frame, end: session.frame }) - 1));
  return [...rows, rows.length > 0 && html("div", { className: "bar" }, button("Another clip from here", add))];
}
