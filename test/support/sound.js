/** Measures sounds, and the talking starter's mouth. */
import { colourAt } from "./media";

/** The root mean square of each stretch of `length` samples. */
export function loudness(samples, length) {
  return Array.from({ length: Math.floor(samples.length / length) }, (_, index) =>
    Math.sqrt(samples.subarray(index * length, (index + 1) * length).reduce((total, x) => total + x * x, 0) / length),
  );
}

export function correlation(a, b) {
  const centred = (values, mean = values.reduce((x, y) => x + y) / values.length) => values.map((x) => x - mean);
  const dot = (x, y) => x.reduce((total, value, i) => total + value * y[i], 0);
  const [x, y] = [centred(a), centred(b)];
  return dot(x, y) / Math.sqrt(dot(x, x) * dot(y, y));
}

/** The dark pixels between the nose and the chin of a 96×96 face. A closed mouth has under 60, and a wide one 180. */
export function mouthOpening(frame) {
  let dark = 0;
  for (let y = 62; y < 84; y++) for (let x = 36; x < 60; x++) dark += Number(colourAt(frame, x, y)[1] < 100);
  return dark;
}
