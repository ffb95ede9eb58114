import { TabreelError } from "./errors";

export type Shape = readonly number[];
export type Bytes = Uint8Array<ArrayBuffer>;
export type Floats = Float32Array<ArrayBuffer>;
export type Elements = Floats | Int32Array<ArrayBuffer> | Bytes;

/** Row-major host data. */
export interface Tensor<Data extends Elements = Floats> {
  shape: Shape;
  data: Data;
}

/** 8-bit RGBA. */
export interface Picture {
  width: number;
  height: number;
  pixels: Uint8ClampedArray<ArrayBuffer>;
}

export interface Size {
  width: number;
  height: number;
}

export function sizeOf(shape: Shape): number {
  return shape.reduce((product, length) => product * length, 1);
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}

/** Cuts `total` items into spans of `length`. The last may be short. */
export function spansOf(total: number, length: number): [start: number, end: number][] {
  return range(Math.ceil(total / length)).map((index) => [index * length, Math.min(total, (index + 1) * length)]);
}

export function roundUp(value: number, multiple: number): number {
  return Math.ceil(value / multiple) * multiple;
}

/** Its index, or -1. */
export function firstNonFinite(data: Float32Array): number {
  for (let i = 0; i < data.length; i++) if (!Number.isFinite(data[i])) return i;
  return -1;
}

export function assertFinite(data: Floats, what: string): void {
  const at = firstNonFinite(data);
  if (at >= 0) throw new TabreelError("non-finite", `found ${data[at]} in ${what}.`);
}

/** `length` values from `start`, with zeros for any past the end. */
export function paddedSlice(data: Floats, start: number, length: number): Floats {
  const slice = new Float32Array(length);
  slice.set(data.subarray(start, start + length));
  return slice;
}

export function joinFloats(pieces: readonly Floats[]): Floats {
  const joined = new Float32Array(sum(pieces.map(({ length }) => length)));
  let at = 0;
  for (const piece of pieces) {
    joined.set(piece, at);
    at += piece.length;
  }
  return joined;
}

export function clamp(value: number, least: number, most: number): number {
  return Math.min(most, Math.max(least, value));
}

export function sumOfSquares(data: Floats): number {
  let total = 0;
  for (let i = 0; i < data.length; i++) total += data[i] * data[i];
  return total;
}

export function rootMeanSquare(data: Floats): number {
  return Math.sqrt(sumOfSquares(data) / data.length);
}
