import type { Bytes, Floats } from "./tensor";

export const FLOAT_BYTES = { f32: 4, f16: 2, bf16: 2 } as const;
export type FloatType = keyof typeof FLOAT_BYTES;

function halfToNumber(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  const special = fraction ? NaN : Infinity;
  const magnitude = exponent === 31 ? special : (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
  return bits & 0x8000 ? -magnitude : magnitude;
}

let halves: Floats | undefined;

/** The value of every f16 bit pattern. */
export function halfTable(): Floats {
  return (halves ??= Float32Array.from({ length: 65536 }, (_, bits) => halfToNumber(bits)));
}

const single = new Float32Array(1);
const singleBits = new Uint32Array(single.buffer);

/** The bits of the nearest f16 that is at least as far from zero as an f32. Too large a value gives infinity. */
export function halfAwayFromZero(value: number): number {
  const magnitude = (single[0] = Math.abs(value));
  // A normal f16 is an f32 with 13 bits less of fraction, and an exponent biased by 112 less.
  const bits = magnitude < 2 ** -14 ? Math.ceil(magnitude * 2 ** 24) : ((singleBits[0] + 0x1fff) >>> 13) - (112 << 10);
  return Math.min(bits, 0x7c00) | (value < 0 ? 0x8000 : 0);
}

export function decodeFloats(type: FloatType, bytes: Bytes): Floats {
  const { buffer, byteOffset, length } = bytes.byteOffset % 4 ? bytes.slice() : bytes;
  if (type === "f32") return new Float32Array(buffer, byteOffset, length / 4);
  const source = new Uint16Array(buffer, byteOffset, length / 2);
  const values = new Float32Array(source.length);
  if (type === "f16") {
    const table = halfTable();
    for (let i = 0; i < source.length; i++) values[i] = table[source[i]];
  } else {
    const words = new Uint32Array(values.buffer);
    for (let i = 0; i < source.length; i++) words[i] = source[i] << 16;
  }
  return values;
}
