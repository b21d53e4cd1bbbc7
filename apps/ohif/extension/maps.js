// The server's uncertainty maps: from its NRRD to a picture of one frame.
/** @import { Cine, Maps } from "./types.js" */

export const MAP_NAMES = ["heatmap", "epistemic", "aleatoric"];
const COLOURS = [
  [0, 200, 120],
  [255, 64, 160],
  [0, 224, 255],
];

/** @type {(file: Blob, cine: Cine) => Promise<Maps>} */
export async function readMaps(file, cine) {
  const [header] = (await file.slice(0, 2048).text()).split("\n\n");
  /** @param {string} field */
  const numbers = (field) =>
    header
      .match(`\n${field}:(.*)`)?.[1]
      .match(/-?[\d.]+(e-?\d+)?/g)
      ?.map(Number) ?? [];
  const packed = file.slice(header.length + 2).stream();
  const values = new Float32Array(
    await new Response(packed.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer(),
  );
  const [[, width, height], steps, origin] = ["sizes", "space directions", "space origin"].map(numbers);
  const [x, y] = cine.mm_per_px ?? [1, 1];
  // Heat is a probability and its spread at most a half; sigma has no natural top.
  const peaks = [1, 0.25, values.reduce((most, value, at) => (at % 3 === 2 && value > most ? value : most), 1e-6)];
  return { values, width, height, peaks, origin: [origin[0] / x, origin[1] / y], cell: [steps[0] / x, steps[4] / y] };
}

/** @type {(maps: Maps, kind: number, frame: number) => ImageData} */
export function paint({ values, width, height, peaks }, kind, frame) {
  const picture = new ImageData(width, height);
  for (let cell = 0; cell < width * height; cell++) {
    const strength = Math.min(1, values[(frame * width * height + cell) * 3 + kind] / peaks[kind]);
    picture.data.set([...COLOURS[kind], 130 * strength], 4 * cell);
  }
  return picture;
}
