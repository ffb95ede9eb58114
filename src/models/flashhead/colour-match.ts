/** FlashHead's rule against drift: each frame is given the portrait's mean and spread in CIE L*a*b*. */
import { clamp, type Floats } from "../../core/tensor";
import { channelTones } from "../../media/transform/colour";

type Matrix = number[][];

/** Between linear sRGB and XYZ, and the D65 white. */
const TO_XYZ = [
  [0.4124564, 0.3575761, 0.1804375],
  [0.2126729, 0.7151522, 0.072175],
  [0.0193339, 0.119192, 0.9503041],
];
const FROM_XYZ = [
  [3.2404542, -1.5371385, -0.4985314],
  [-0.969266, 1.8760108, 0.041556],
  [0.0556434, -0.2040259, 1.0572252],
];
const WHITE = [0.95047, 1, 1.08883];
/** L*, a* and b* up to a scale and a shift each, which matching their means and spreads undoes anyway. */
const TO_OPPONENT = [
  [0, 1, 0],
  [1, -1, 0],
  [0, 1, -1],
];
const FROM_OPPONENT = [
  [1, 1, 0],
  [1, 0, 0],
  [1, 0, -1],
];
const [EPSILON, KAPPA] = [0.008856, 903.3];

function transform(values: Floats, matrix: Matrix, curve: (value: number, channel: number) => number): Floats {
  return values.map((_, index) => {
    const [at, row] = [index - (index % 3), matrix[index % 3]];
    return curve(row[0] * values[at] + row[1] * values[at + 1] + row[2] * values[at + 2], index % 3);
  });
}

function toLab(rgb: Floats): Floats {
  const linear = rgb.map((value) =>
    value > 0.04045 ? ((Math.min(1, value) + 0.055) / 1.055) ** 2.4 : Math.max(0, value) / 12.92,
  );
  const compressed = transform(linear, TO_XYZ, (value, channel) => {
    const share = Math.min(1, value / WHITE[channel]);
    return share > EPSILON ? Math.cbrt(share) : (KAPPA * share + 16) / 116;
  });
  return transform(compressed, TO_OPPONENT, (value) => value);
}

function toRgb(lab: Floats): Floats {
  const xyz = transform(lab, FROM_OPPONENT, (value, channel) => {
    return WHITE[channel] * (value ** 3 > EPSILON ? value ** 3 : (116 * value - 16) / KAPPA);
  });
  return transform(xyz, FROM_XYZ, (value) =>
    clamp(value > 0.0031308 ? 1.055 * value ** (1 / 2.4) - 0.055 : 12.92 * value, 0, 1),
  );
}

/** All values are RGB, nominally in [0, 1]. */
export function matcherFor(portrait: Floats): (frame: Floats) => Floats {
  const wanted = channelTones(toLab(portrait), 3);
  return (frame) => {
    const lab = toLab(frame);
    const found = channelTones(lab, 3);
    const gains = found.map(({ spread }, channel) => (spread > 1e-6 ? wanted[channel].spread / spread : 0));
    return toRgb(lab.map((value, i) => (value - found[i % 3].mean) * gains[i % 3] + wanted[i % 3].mean));
  };
}
