// One task on one cine: the model's answer, and the label as the reader has it now.
/** @import { Cine, Distance, Label, Landmarks, Maps, Point, Result, Span, Task } from "./types.js" */
import { distance } from "./scale.js";

export class Work {
  /** @type {Result | undefined} */ result;
  /** @type {Promise<Result> | undefined} Asked for when the cine opened, so that it is there when wanted. */ early;
  /** @type {Maps | undefined} */ maps;
  /** @type {string | undefined} The report of what is shown, once it is written. */ report;
  /** @type {Landmarks} */ points = {};
  /** @type {Span[]} */ clips = [];
  /** @type {"none" | "model" | "suggested" | "edited" | "saved"} Where the points or clips come from. */
  source = "none";
  /** @type {Label | undefined} The stored label that this is a correction of. */ stored;
  frame = 0;
  view = "";
  chosen = 0;

  /**
   * @param {string} name
   * @param {Task} task
   * @param {Cine} cine
   */
  constructor(name, task, cine) {
    this.name = name;
    this.task = task;
    this.cine = cine;
  }

  get measures() {
    return this.task.method === "uland";
  }

  /** @param {string} rater Show this rater's stored label, if there is one. */
  recall(rater) {
    const own = this.cine.labels.filter((one) => one.task === this.name && one.rater === rater && !one.skip);
    this.stored = own.findLast((one) => one.landmarks || one.start !== undefined);
    if (!this.stored || this.source !== "none") return;
    this.#take(this.stored, "saved");
    this.clips = own.filter((one) => one.view === this.view).flatMap(spanOf);
  }

  /** @param {Label} prediction The model's best guess, which it may not be sure of. */
  suggest(prediction) {
    this.#take(prediction, "suggested");
  }

  /** @param {Result} result */
  show(result) {
    this.result = result;
    if (result.status === "declined" && this.source !== "model") return;
    this.#take({ frame: result.frame, landmarks: result.landmarks, view: result.view ?? undefined }, "model");
    this.clips = structuredClone(result.clips ?? []);
  }

  /** @param {string} name The model's lengths may lie on different frames; this takes up the frame of one. */
  choose(name) {
    const [length, [a, b]] = [this.result?.measurements?.[name], this.task.lengths?.[name] ?? []];
    if (this.source !== "model" || !length || !a || !b) return;
    const others = length.frame === this.result?.frame ? this.result.landmarks : {};
    this.#take(
      { frame: length.frame, landmarks: { ...others, [a]: length.points[0], [b]: length.points[1] } },
      "model",
    );
  }

  /** @type {(name: string, point: Point | undefined, frame: number) => void} */
  place(name, point, frame) {
    if (point) {
      /** @type {(value: number, size: number) => number} */
      const inside = (value, size) => Math.round(Math.min(Math.max(value, 0), size - 1) * 1000) / 1000;
      this.points[name] = [inside(point[0], this.cine.columns), inside(point[1], this.cine.rows)];
      this.frame = frame;
    } else delete this.points[name];
    this.edited();
  }

  /** @type {(end: "start" | "end", frame: number) => void} The other end gives way. */
  moveEnd(end, frame) {
    const { start, end: last } = this.clips[this.chosen] ?? { start: frame, end: frame };
    this.clips[this.chosen] =
      end === "start" ? { start: frame, end: Math.max(last, frame) } : { start: Math.min(start, frame), end: frame };
    this.edited();
  }

  edited() {
    this.source = "edited";
    this.report = undefined;
  }

  /**
   * The lines to draw. A guess that the model would not stand by has no number until a reader has been over it.
   * @returns {{name: string, ends: [Point, Point], length: Distance | undefined}[]}
   */
  get lines() {
    return Object.entries(this.task.lengths ?? {}).flatMap(([name, [a, b]]) => {
      const [from, to] = [this.points[a], this.points[b]];
      const elsewhere = this.source === "model" && this.result?.measurements?.[name]?.frame !== this.frame;
      if (!from || !to || elsewhere) return [];
      const length = this.source === "suggested" ? undefined : distance(this.cine.regions, from, to);
      return [{ name, ends: [from, to], length }];
    });
  }

  /** @returns {Label[]} What accepting stores. */
  get labels() {
    if (this.measures) {
      if (!Object.keys(this.points).length) throw new Error("Place the points first, or choose “Nothing to label”.");
      return [{ frame: this.frame, landmarks: this.points, replaces: this.stored?.id }];
    }
    if (!this.view) throw new Error("Name the view first.");
    if (this.clips.length)
      return this.clips.map(({ start, end }, n) => ({ view: this.view, start, end, another: n > 0 }));
    if (this.source === "none") throw new Error("Mark the clip's start and end first.");
    return [{ view: this.view, nothing: true }];
  }

  /** @type {(label: Label, source: Work["source"]) => void} */
  #take(label, source) {
    this.points = structuredClone(label.landmarks ?? {});
    this.frame = label.frame ?? 0;
    this.view = label.view ?? "";
    this.clips = spanOf(label);
    this.chosen = 0;
    this.source = source;
    this.report = undefined;
  }
}

/** @type {(label: Label) => Span[]} */
const spanOf = ({ start, end }) => (start === undefined || end === undefined ? [] : [{ start, end }]);
