// The panel's parts for a view task. Frames are shown counted from 1, as OHIF's own corner text does.
/** @import { Session } from "./session.js" */
/** @import { Work } from "./work.js" */
import { find } from "./actions.js";
import { bar, button, html, leaveField, note } from "./dom.js";
import { pressing } from "./keys.js";
import { describe, same, viewKey } from "./labels.js";
import { SOURCES } from "./measuring.js";

const [VIEWS, PICTURE] = ["cinelabel-views", "cinelabel-picture"];

/** @type {(session: Session, work: Work) => import("./dom.js").Part} */
export function search(session, work) {
  const disabled = !work.task.version || session.blind(work);
  const byName = () => find(session, { view: work.view.trim() });
  const view = html("input", {
    ariaLabel: "View",
    placeholder: "Name of the view",
    list: VIEWS,
    value: work.view,
    oninput: (/** @type {{target: HTMLInputElement}} */ { target }) =>
      session.edit(() => ([work.view, work.chosen] = [target.value, 0])),
    onkeydown: (/** @type {KeyboardEvent} */ { key }) => key === "Enter" && leaveField(),
  });
  const onchange = (/** @type {{target: HTMLInputElement}} */ { target }) =>
    target.files?.length && find(session, {}, target.files[0]).then(() => (target.value = ""));
  const source = work.draft.shown(viewKey(work.view))?.source;
  const { status, reason } = (source === "model" && work.result) || {};
  return html(
    "div",
    {},
    bar(view, button("Find", byName, { className: "primary", disabled })),
    html("datalist", { id: VIEWS }, ...work.task.labels.map((name) => html("option", {}, name))),
    bar(
      button("Like this frame", () => find(session, { query_frame: session.frame }), { disabled }),
      button("Like a picture…", () => document.getElementById(PICTURE)?.click(), { disabled }),
      html("input", { id: PICTURE, type: "file", hidden: true, ariaLabel: "Query picture", onchange }),
    ),
    status === "absent" || status === "unknown"
      ? note(status === "absent" ? `Absent. ${reason}` : reason, "declined")
      : note(source && `${SOURCES[source]} ${reason ?? ""}`),
  );
}

/** @type {(session: Session, work: Work) => import("./dom.js").Part} Those of the view that is named. */
export function clips(session, work) {
  const set = (/** @type {import("./types.js").Span[]} */ spans, chosen = 0) =>
    session.edit(() => ((work.chosen = chosen), work.setClips(spans)));
  const rows = work.clips.map(({ start, end, score, scoreKind }, n) => {
    const choose = () => session.edit(() => ((work.chosen = n), session.go(start)));
    return html(
      "div",
      { className: "bar spread" },
      button(`Frames ${start + 1} to ${end + 1}`, choose, { className: n === work.chosen ? "chosen" : "" }),
      score !== undefined && `${scoreKind} ${score.toFixed(2)}`,
      button("×", () => set(work.clips.toSpliced(n, 1)), { ariaLabel: "Remove", title: "Remove this clip" }),
    );
  });
  const { frame } = session;
  const shown = work.draft.shown(viewKey(work.view))?.label;
  const found = work.byExample ? work.draft.proposals[0] : work.draft.proposed(viewKey(work.view));
  const offered = found?.kind === "view" && found.clips.length > 0 && !same(found, shown) && found.clips;
  return html(
    "div",
    {},
    html("div", {}, ...rows),
    note(found && !same(found, shown) && `The model found ${describe(found)}.`),
    bar(
      button("Start here", pressing(session, ","), { key: "," }),
      button("End here", pressing(session, "."), { key: "." }),
    ),
    bar(
      rows.length
        ? button("Another clip from here", () => set([...work.clips, { start: frame, end: frame }], rows.length))
        : button("The view is absent", () => set([])),
      offered && button("Take the model's clips", () => set(offered)),
    ),
  );
}
