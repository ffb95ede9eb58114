/** What every checkpoint format is reduced to: named tensors that lie somewhere in a file. */
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { basename } from "node:path";
import { TabreelError } from "../../src/core/errors";
import { decodeFloats, FLOAT_BYTES, halfTable, type FloatType } from "../../src/core/floats";
import { sizeOf, type Bytes, type Floats, type Shape } from "../../src/core/tensor";
import { quote } from "../../src/core/validate";

/** No real header comes near this. A larger claim is refused before anything is allocated. */
export const MAX_HEADER_BYTES = 100e6;

/** GGUF's Q8_0: an f16 scale, then 32 signed bytes. */
const Q8_0 = { weights: 32, bytes: 34 };

export type SourceType = FloatType | "q8_0";

export interface SourceTensor {
  file: CheckpointFile;
  shape: Shape;
  offset: number;
  /** A tensor that cannot be read is an error only if a network needs it. */
  type: SourceType | { unreadable: string };
}

export type Checkpoint = Map<string, SourceTensor>;

export function sourceBytes(type: SourceType, count: number): number {
  return type === "q8_0" ? (count / Q8_0.weights) * Q8_0.bytes : count * FLOAT_BYTES[type];
}

export function decodeSource(type: SourceType, bytes: Bytes): Floats {
  if (type !== "q8_0") return decodeFloats(type, bytes);
  const halves = halfTable();
  const signed = new Int8Array(bytes.buffer, bytes.byteOffset, bytes.length);
  const values = new Float32Array((bytes.length / Q8_0.bytes) * Q8_0.weights);
  for (let from = 0, to = 0; from < bytes.length; from += Q8_0.bytes, to += Q8_0.weights) {
    const scale = halves[bytes[from] | (bytes[from + 1] << 8)];
    for (let i = 0; i < Q8_0.weights; i++) values[to + i] = scale * signed[from + 2 + i];
  }
  return values;
}

/** A file whose claims about itself are checked against its size. */
export class CheckpointFile {
  readonly size: number;

  constructor(readonly path: string) {
    this.size = this.withDescriptor((descriptor) => fstatSync(descriptor).size);
  }

  refuse(problem: string): never {
    throw new TabreelError("invalid-checkpoint", `${basename(this.path)} ${problem}.`);
  }

  read(offset: number, length: number): Bytes {
    this.require(offset, length, "its header");
    const bytes = new Uint8Array(length);
    const count = this.withDescriptor((descriptor) => readSync(descriptor, bytes, 0, length, offset));
    return count === length ? bytes : this.refuse("shrank while it was being read");
  }

  tensor(name: string, type: SourceTensor["type"], shape: Shape, offset: number): SourceTensor {
    if (!shape.every((length) => Number.isSafeInteger(length) && length >= 0)) {
      this.refuse(`gives tensor ${quote(name)} an impossible shape`);
    }
    if (typeof type === "string") this.require(offset, sourceBytes(type, sizeOf(shape)), `tensor ${quote(name)}`);
    return { file: this, type, shape, offset };
  }

  private require(offset: number, length: number, what: string): void {
    if ([offset, length].every((n) => Number.isSafeInteger(n) && n >= 0) && offset + length <= this.size) return;
    this.refuse(
      `is truncated or damaged: ${what} claims bytes ${offset} to ${offset + length} of a ${this.size}-byte file`,
    );
  }

  private withDescriptor<T>(use: (descriptor: number) => T): T {
    const descriptor = openSync(this.path, "r");
    try {
      return use(descriptor);
    } finally {
      closeSync(descriptor);
    }
  }
}
