// The side panel: the task, its own controls round the timeline, labelling, and the keys.
/** @import { Session } from "./session.js" */
import { button, html } from "./dom.js";
import { finding, markEnd } from "./finding.js";
import { labelling } from "./labelling.js";
import { measuring } from "./measuring.js";
import { setToken } from "./server.js";
import { timeline } from "./timeline.js";

const POLL_MILLISECONDS = 2000;

/** @param {Session} session */
export function createPanel(session) {
  const task = html("select", { ariaLabel: "Task", onchange: () => (session.setTask(task.value), task.blur()) });
  const [about, status] = [html("p", { className: "faint" }), html("p", { role: "status" })];
  const token = html("input", { type: "password", ariaLabel: "Token", placeholder: "Token, if the server has one" });
  const login = html(
    "div",
    { className: "bar" },
    token,
    button("Connect", () => (setToken(token.value), session.connect())),
  );
  const play = button("Play", session.play, "P");
  const [measure, find] = [measuring(session), finding(session)];
  const parts = [measure.top, find.top, timeline(session), measure.bottom, find.bottom, labelling(session)];
  const body = html("div", {}, html("div", { className: "bar" }, task, play), about, ...parts);
  const footer = html("p", { className: "faint" }, "For research. Not a medical device.");
  const panel = html("div", { className: "cinelabel" }, status, login, body, footer);

  session.addEventListener("change", () => {
    const names = Object.entries(session.info?.models ?? {}).flatMap(([name, { method }]) => (method ? [name] : []));
    if (task.textContent !== names.join("")) task.replaceChildren(...names.map((name) => html("option", {}, name)));
    task.value = session.task;
    about.textContent = session.info?.models[session.task].description ?? "";
    login.hidden = Boolean(session.info ?? session.busy);
    body.hidden = !session.info;
    play.firstChild?.replaceWith(session.loop ? "Stop" : "Play");
    panel.ariaBusy = String(Boolean(session.busy));
    status.className = session.problem ? "status problem" : "status";
    status.textContent =
      session.problem || (session.busy ? `${session.busy}…` : session.notice || session.work?.cine.name || "");
  });
  // Before OHIF's own handler, and only while the panel is on screen.
  window.addEventListener("keydown", (event) => panel.isConnected && press(session, event), true);
  window.addEventListener("beforeunload", (event) => session.unsaved && event.preventDefault());
  // A failed poll says nothing: the reader's next action will.
  setInterval(
    () => panel.isConnected && session.info && !document.hidden && session.refresh().catch(() => {}),
    POLL_MILLISECONDS,
  );
  return panel;
}

/** @type {(session: Session, event: KeyboardEvent) => void} */
function press(session, event) {
  /** @type {Record<string, () => unknown>} */
  const actions = {
    m: session.measure,
    p: session.play,
    n: session.next,
    a: session.accept,
    s: session.skip,
    x: session.nothing,
    ",": () => markEnd(session, "start"),
    ".": () => markEnd(session, "end"),
    ...(session.placing && { escape: () => ((session.placing = undefined), session.changed()) }),
  };
  const action = actions[event.key?.toLowerCase()];
  const typing = event.target instanceof Element && event.target.closest("input, textarea, [contenteditable]");
  if (!action || typing || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  event.stopPropagation();
  if (!event.repeat) action(); // a held key must not accept cine after cine
}
