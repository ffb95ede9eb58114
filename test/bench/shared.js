/** 320×192×17. */
export const [LATENTS, TOKENS] = [[16, 5, 24, 40], 1200];

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(values.length - 1) >> 1] + sorted[values.length >> 1]) / 2;
}
