/**
 * The block format of `MatMulNBits`: weight = (code − 2^(bits−1)) × scale, with one f16 scale for every 32 weights
 * of a row. At four bits the earlier code of a pair is in the low half of the byte.
 */
import { halfAwayFromZero, halfTable } from "./floats";
import type { Bytes, Floats } from "./tensor";

export const BLOCK = 32;
export type Bits = 4 | 8;

export function codeBytes(weights: number, bits: Bits): number {
  return (weights * bits) / 8;
}

export function scaleBytes(weights: number): number {
  return (weights / BLOCK) * 2;
}

/** The value that is farthest from zero, or NaN if any is not finite. */
function extremeOfBlock(values: Floats, start: number): number {
  let extreme = 0;
  let poison = 0;
  for (let i = start; i < start + BLOCK; i++) {
    if (Math.abs(values[i]) > Math.abs(extreme)) extreme = values[i];
    poison += 0 * values[i];
  }
  return extreme + poison;
}

/** A block that holds a non-finite or oversized weight gets a non-finite scale. */
export function quantize(values: Floats, bits: Bits): { codes: Bytes; scales: Bytes } {
  const zero = 1 << (bits - 1);
  const top = 2 * zero - 1;
  const halves = halfTable();
  const codes = new Uint8Array(codeBytes(values.length, bits));
  const scales = new Uint16Array(values.length / BLOCK);
  for (let block = 0; block < scales.length; block++) {
    const start = block * BLOCK;
    // There is one more negative code than positive, so the scale's sign gives that code to the largest weight.
    scales[block] = halfAwayFromZero(extremeOfBlock(values, start) / -zero);
    const inverse = halves[scales[block]] ? 1 / halves[scales[block]] : 0;
    for (let i = start; i < start + BLOCK; i += 2) {
      const first = Math.min(top, (values[i] * inverse + zero + 0.5) | 0);
      const second = Math.min(top, (values[i + 1] * inverse + zero + 0.5) | 0);
      if (bits === 4) {
        codes[i >> 1] = first | (second << 4);
      } else {
        codes[i] = first;
        codes[i + 1] = second;
      }
    }
  }
  return { codes, scales: new Uint8Array(scales.buffer) };
}

export function dequantize(codes: Bytes, scales: Floats, bits: Bits): Floats {
  const values = new Float32Array(scales.length * BLOCK);
  for (let i = 0; i < values.length; i++) {
    const centred = bits === 8 ? codes[i] - 128 : ((codes[i >> 1] >> (4 * (i & 1))) & 15) - 8;
    values[i] = centred * scales[Math.floor(i / BLOCK)];
  }
  return values;
}
