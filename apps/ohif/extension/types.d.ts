// What the server sends, as docs/formats.md and docs/server.md describe it.

/** (x, y) in the stored frame; (0, 0) is the centre of the top-left pixel. */
export type Point = [number, number];
export type Landmarks = Record<string, Point | null>;
/** Named lists of points. A landmark is a list of one. */
export type Shapes = Record<string, Point[]>;
export type Phase = "ED" | "ES" | null;
export type Span = { start: number; end: number; score?: number; scoreKind?: string; best_frame?: number };
export type Kind = "point" | "line" | "ellipse" | "outline";
export type Amount = { value: number; unit: string; interval?: [number, number] | null; method?: string | null };

export type FrameLabel = { kind: "frame"; frame: number; shapes: Shapes; phase?: Phase; view?: string };
/** A label as the panel holds it. A view with no clips is absent. */
export type Label = FrameLabel | { kind: "view"; view: string; clips: Span[] } | { kind: "nothing" | "skip" };
export type Source = "model" | "suggested" | "edited" | "saved";

/** A label as the server stores it. */
export type Stored = {
  id?: string;
  task?: string;
  rater?: string;
  frame?: number;
  landmarks?: Landmarks;
  shapes?: Shapes;
  phase?: Phase;
  view?: string | null;
  start?: number;
  end?: number;
  another?: boolean;
  nothing?: boolean;
  skip?: boolean;
};

export type Cine = {
  id: string;
  name: string;
  file: string;
  frames: number;
  rows: number;
  columns: number;
  fps: number | null;
  mm_per_px: Point | null;
  reason: string | null;
  regions: unknown[];
  scale_source: string | null;
  calibration: { points: Point[]; mm: number } | null;
  viewer: { study: string; instance: string };
  labels: Stored[];
};

/** A row of the panel. One that cannot be made has no `value`, and no frame. */
export type Value = Partial<Amount> & { name: string; image?: string; frame?: number; reason?: string | null };
export type Drawn = { image: string; labels: Stored[] };
export type Valued = {
  measurements: Record<string, Omit<Value, "name"> & { sources: { image: string; frame: number }[] }>;
};

export type Study = {
  measurements: Record<string, Amount & { task: string; sources: { file: string; frame: number }[] }>;
  cines: { file: string; view: string | null; status: string; reason: string | null }[];
  notes: string[];
  draft: boolean;
  /** Each file's id, and its labels when the study was opened. */
  files: Record<string, { id: string; labels: Stored[] } | undefined>;
};

export type Result = {
  status: "measured" | "declined" | "found" | "absent" | "unknown";
  reason: string | null;
  draft: boolean;
  frame?: number;
  key_frames?: number[];
  drawings?: Record<number, Shapes> | null;
  measurements?: Record<string, Amount & { frame: number; phase?: Phase }>;
  view?: string | null;
  clips?: Span[];
  score_kind?: "probability" | "similarity";
  evidence: { confidence?: number[]; score?: number[]; size?: (number | null)[] };
};

type Definition = { formula: string; of: string[] };

export type Task = {
  method?: "uland" | "stanloc";
  description: string;
  labels: string[];
  kinds: Record<string, Kind>;
  definitions: Record<string, Definition>;
  still_definitions: Record<string, Definition>;
  views: string[];
  phased: boolean;
  chamber: string | null;
  version: string | null;
  draft: boolean | null;
  unit?: "mm" | "px" | null;
};

export type Info = {
  models: Record<string, Task>;
  train_stats: Record<string, Training>;
  datastore: {
    total: number;
    tasks: Record<string, number>;
    held: Record<string, number>;
    pacs: boolean;
    problem: string | null;
  };
};

export type Training = {
  training: boolean;
  epoch: number;
  total_epochs: number;
  metrics: Record<string, number>;
  auto: boolean;
  failure: string | null;
  last: { verdict: string; went_live: boolean } | null;
};

export type Line = { name: string; frame: number; points: [Point, Point] };

export type Report = {
  uid: string;
  id: string | null;
  reader: string | null;
  machine_made: boolean;
  time: string;
  lengths: (Line & Amount & { shape: Kind })[];
  replaced: boolean;
};

export type Row = {
  id: string;
  file: string;
  frames: number;
  viewer: Cine["viewer"];
  patient: string;
  patient_id: string;
  date: string;
  labels: string[];
};

export type Listing = { cines: Row[]; more: boolean; unreadable: Record<string, string>; problem: string | null };

export type Offer = { id?: string; task: string; frame: number; prediction: Stored | null; blind?: boolean };

/** Heatmap, epistemic and aleatoric, on a grid whose first cell's centre is at `origin`, in the cine's pixels. */
export type Maps = { values: Float32Array; width: number; height: number; origin: Point; cell: Point };

/** OHIF ships no types for what it hands to an extension. */
export type Ohif = any;
