// What the reader can do, and the state that the panel and the overlay draw. It fires "change", or
// "frame" and "info" where only those have changed.
/** @import { Cine, Info, Label } from "./types.js" */
/** @import { Viewer } from "./viewer.js" */
import { remeasure } from "./calipers.js";
import { readMaps } from "./maps.js";
import * as server from "./server.js";
import { Work } from "./work.js";

export class Session extends EventTarget {
  /** @type {Info | undefined} */ info;
  /** @type {Map<string, Cine>} By instance UID. */ cines = new Map();
  /** @type {Map<string, Work>} An edit waits here while the reader looks at something else. */ works = new Map();
  /** @type {string | undefined} The landmark that the next click places. */ placing;
  /** @type {number | undefined} */ loop;
  task = localStorage.getItem("cinelabel.task") ?? "";
  rater = localStorage.getItem("cinelabel.rater") ?? "";
  instance = "";
  map = -1;
  busy = "";
  notice = "";
  problem = "";
  #offered = "";

  /** @param {Viewer} viewer */
  constructor(viewer) {
    super();
    this.viewer = viewer;
    viewer.addEventListener("change", () => {
      if ((viewer.shown?.instance ?? "") !== this.instance) void this.#follow();
      this.dispatchEvent(new Event("frame"));
    });
  }

  get work() {
    const [cine, task] = [this.cines.get(this.instance), this.info?.models[this.task]];
    if (!cine || !task) return undefined;
    const key = `${this.task}/${cine.id}`;
    const work = this.works.get(key) ?? new Work(this.task, task, cine);
    if (!this.works.has(key)) work.recall(this.rater);
    this.works.set(key, work);
    if (work.task.version !== task.version) work.early = work.maps = undefined;
    work.task = task;
    return work;
  }

  get frame() {
    return this.viewer.shown?.frame ?? 0;
  }

  get unsaved() {
    return [...this.works.values()].some((work) => work.source === "edited");
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  async refresh() {
    const before = JSON.stringify(this.info?.models);
    this.info = await server.info();
    if (!this.info.models[this.task]?.method) this.task = Object.keys(this.info.models)[0];
    // Drawing all anew could take a button from under the mouse.
    this.dispatchEvent(new Event(before === JSON.stringify(this.info.models) ? "info" : "change"));
  }

  connect = () =>
    this.#attempt("Connecting", async () => {
      await this.refresh();
      await this.#follow();
    });

  /** @param {string} task */
  setTask(task) {
    localStorage.setItem("cinelabel.task", (this.task = task));
    this.#leave();
    this.#prepare();
    this.changed();
  }

  /** @param {string} rater */
  setRater(rater) {
    localStorage.setItem("cinelabel.rater", (this.rater = rater.trim()));
    for (const [key, work] of this.works) {
      if (work.source === "saved") this.works.delete(key);
      else work.recall(this.rater);
    }
    this.changed();
  }

  measure = () => this.#with("Measuring", (work) => this.#measure(work));

  /** @type {(params: object, picture?: File) => Promise<void>} */
  find = (params, picture) =>
    this.#with("Searching", async (work) => {
      work.show(await server.infer(work.name, work.cine.id, params, picture));
      if (work === this.work && work.clips.length) this.go(work.clips[0].best_frame ?? work.clips[0].start);
    });

  /** @param {number} kind An index into MAP_NAMES, or -1 for none. */
  showMap = (kind) => {
    this.map = kind;
    return this.#with("Fetching the maps", (work) => this.#fetchMaps(work));
  };

  /** @param {number} frame */
  go(frame) {
    this.stop();
    this.viewer.jump(frame);
  }

  /** The chosen clip in a loop, or else the whole cine. Its ends may move while it plays. */
  play = () => {
    const work = this.work;
    if (this.loop || !work) return this.stop();
    const step = () => {
      const { start, end } = work.clips[work.chosen] ?? { start: 0, end: work.cine.frames - 1 };
      this.viewer.jump(this.frame >= start && this.frame < end ? this.frame + 1 : start);
    };
    this.loop = window.setInterval(step, 1000 / (work.cine.fps ?? 25));
    this.changed();
  };

  stop() {
    if (!this.loop) return;
    clearInterval(this.loop);
    this.loop = undefined;
    this.changed();
  }

  accept = () => this.#save((work) => work.labels);
  nothing = () => this.#save(() => [{ nothing: true }]);
  skip = () => this.#save(() => [{ skip: true }]);
  next = () => this.#attempt("Opening the next cine", () => this.#next());

  /** @param {"save" | "download" | "send"} how */
  report = (how) =>
    this.#with("Writing the report", async (work) => {
      if (work.source === "suggested") throw new Error("Check the points and accept them first.");
      const lines = work.source === "model" ? {} : { rater: this.#named(), frame: work.frame, landmarks: work.points };
      const report = (work.report ??= await server.writeReport(work.cine.id, { task: work.name, ...lines }));
      if (how === "send") await server.sendReport(report);
      if (how === "download") download(await server.report(report), `${work.name}_report.dcm`);
      this.notice = how === "send" ? "The report is in the PACS." : "The report is saved on the cinelabel server.";
      await this.viewer.reload(work.cine.viewer.study);
    });

  /** The viewer shows another image. */
  async #follow() {
    const instance = (this.instance = this.viewer.shown?.instance ?? "");
    this.#leave();
    this.changed();
    if (!instance || !this.info) return;
    try {
      if (!this.cines.has(instance)) this.cines.set(instance, await server.cineOfInstance(instance));
      remeasure(this.viewer.viewport);
      this.#prepare();
    } catch (error) {
      if (instance === this.instance) this.problem = message(error);
    }
    this.changed();
  }

  #leave() {
    this.stop();
    this.placing = undefined;
    if (!this.busy) this.problem = this.notice = "";
  }

  #prepare() {
    const work = this.work;
    if (!work?.measures || !work.task.version || work.result || work.early) return;
    work.early = server.infer(work.name, work.cine.id);
    work.early.catch(() => (work.early = undefined));
  }

  /** @param {Work} work */
  async #measure(work) {
    if (!work.measures) return;
    work.show(await (work.early ?? server.infer(work.name, work.cine.id)));
    work.early = undefined;
    if (work !== this.work) return;
    if (work.result?.status === "measured") this.placing = undefined;
    if (Object.keys(work.points).length) this.go(work.frame);
    await this.#fetchMaps(work);
  }

  /** @param {Work} work */
  async #fetchMaps(work) {
    if (this.map >= 0) work.maps ??= await readMaps(await server.maps(work.name, work.cine.id), work.cine);
  }

  /** @param {(work: Work) => Label[]} labels */
  #save(labels) {
    return this.#with("Saving", async (work) => {
      const [rater, own] = [this.#named(), labels(work)];
      try {
        for (const label of own) await server.save(work.cine.id, { ...label, task: work.name, rater });
      } catch (error) {
        throw new Error(`Not saved. ${message(error)} Your edit is kept here.`, { cause: error });
      }
      const kept = !own[0].skip && !(own[0].nothing && !own[0].view);
      Object.assign(
        work,
        { source: kept ? "saved" : "none", report: undefined },
        kept ? {} : { points: {}, clips: [] },
      );
      this.placing = undefined;
      this.notice = own[0].skip ? `Skipped ${work.cine.name}.` : `Saved the label of ${work.cine.name}.`;
      work.cine.labels = (await server.cine(work.cine.id)).labels;
      work.recall(rater);
      await this.refresh();
      if (this.#offered === work.cine.id) await this.#next();
    });
  }

  async #next() {
    const offer = await server.next(this.task, this.#named());
    this.#offered = offer.id ?? "";
    if (!offer.id) {
      this.notice = `${this.notice} No cine is left to label.`.trim();
      return;
    }
    const cine = await server.cine(offer.id);
    this.cines.set(cine.viewer.instance, cine);
    await this.viewer.open(cine.viewer);
    await this.#follow();
    const work = this.work;
    if (!work || work.source === "edited") return;
    if (offer.prediction) work.suggest(offer.prediction);
    this.go(offer.frame);
    if (work.measures && work.task.version) await this.#measure(work);
    else if (work.view) work.result = await server.infer(work.name, cine.id, { view: work.view });
    if (work.measures && !Object.keys(work.points).length) this.placing = work.task.labels[0];
  }

  #named() {
    if (!this.rater) throw new Error("Type your name under “Rater” first.");
    return this.rater;
  }

  /** @type {(doing: string, action: (work: Work) => Promise<void>) => Promise<void>} */
  #with(doing, action) {
    return this.#attempt(doing, async () => {
      if (!this.work) throw new Error("Open an ultrasound cine first.");
      await action(this.work);
    });
  }

  /** @type {(doing: string, action: () => Promise<void>) => Promise<void>} One at a time, so a key cannot save twice. */
  async #attempt(doing, action) {
    if (this.busy) return;
    [this.busy, this.problem, this.notice] = [doing, "", ""];
    this.changed();
    await action().catch((error) => (this.problem = message(error)));
    this.busy = "";
    this.changed();
  }
}

/** @param {unknown} error */
const message = (error) => (error instanceof Error ? error.message : String(error));

/** @type {(content: Blob, name: string) => void} */
function download(content, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}
