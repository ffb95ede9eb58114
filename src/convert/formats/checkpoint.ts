/** What every checkpoint format is reduced to: named tensors that lie somewhere in a file. */
import { decodeFloats, FLOAT_BYTES, type FloatType } from "../../core/floats";
import { decodeFp8, isFp8, type Fp8Type } from "../../core/fp8";
import { sizeOf, type Bytes, type Floats, type Shape } from "../../core/tensor";
import { quote } from "../../core/validate";
import { refuseCheckpoint, type ByteSource } from "../source";
import { BLOCK_TYPES, decodeBlocks, isBlockType, type BlockType } from "./gguf-blocks";

/** No real header comes near this. A larger claim is refused before anything is allocated. */
export const MAX_HEADER_BYTES = 100e6;

export type SourceType = FloatType | Fp8Type | BlockType;

/** The fixed part of a zip entry's local header. It ends with the lengths of the name and the extra field. */
const ZIP_HEADER_BYTES = 30;

/** Where some data starts. */
export interface Span {
  file: CheckpointFile;
  offset: number;
  /**
   * In a zip, where its entry starts. `offset` then leaves out the entry's local header, which is read with the data:
   * to read them all ahead would take a request for each tensor.
   */
  zipEntry?: number | undefined;
}

export interface SourceTensor extends Span {
  shape: Shape;
  /** A tensor that cannot be read is an error only if a network needs it. */
  type: SourceType | { unreadable: string };
  /** What its values are multiplied by: one number, or one for each row. */
  scales?: Floats;
}

export type Checkpoint = Map<string, SourceTensor>;

export function sourceBytes(type: SourceType, count: number): number {
  if (isBlockType(type)) return (count / BLOCK_TYPES[type].weights) * BLOCK_TYPES[type].bytes;
  return isFp8(type) ? count : count * FLOAT_BYTES[type];
}

export function decodeSource(type: SourceType, bytes: Bytes): Floats {
  if (isBlockType(type)) return decodeBlocks(type, bytes);
  return isFp8(type) ? decodeFp8(type, bytes) : decodeFloats(type, bytes);
}

/** A file whose claims about itself are checked against its size. */
export class CheckpointFile {
  readonly size: number;
  private readonly zipHeaders = new Map<number, number>();

  constructor(readonly source: ByteSource) {
    this.size = source.size;
  }

  refuse(problem: string): never {
    refuseCheckpoint(`${this.source.name} ${problem}.`);
  }

  async read(offset: number, length: number, what = "its header"): Promise<Bytes> {
    this.require(offset, length, what);
    return this.source.read(offset, length);
  }

  async readData({ offset, zipEntry }: Omit<Span, "file">, length: number): Promise<Bytes> {
    return this.read(offset + (zipEntry === undefined ? 0 : await this.zipHeaderBytes(zipEntry)), length, "its data");
  }

  tensor(name: string, type: SourceTensor["type"], shape: Shape, offset: number, zipEntry?: number): SourceTensor {
    if (!shape.every((length) => Number.isSafeInteger(length) && length >= 0)) {
      this.refuse(`gives tensor ${quote(name)} an impossible shape`);
    }
    if (typeof type === "string" && isBlockType(type) && sizeOf(shape) % BLOCK_TYPES[type].weights)
      this.refuse(`is damaged: tensor ${quote(name)} does not fill its last block`);
    if (typeof type === "string") this.require(offset, sourceBytes(type, sizeOf(shape)), `tensor ${quote(name)}`);
    return { file: this, type, shape, offset, zipEntry };
  }

  private require(offset: number, length: number, what: string): void {
    if ([offset, length].every((n) => Number.isSafeInteger(n) && n >= 0) && offset + length <= this.size) return;
    this.refuse(
      `is truncated or damaged: ${what} claims bytes ${offset} to ${offset + length} of a ${this.size}-byte file`,
    );
  }

  private async zipHeaderBytes(entry: number): Promise<number> {
    let bytes = this.zipHeaders.get(entry);
    if (bytes === undefined) {
      const header = new DataView((await this.read(entry, ZIP_HEADER_BYTES)).slice().buffer);
      if (header.getUint32(0, true) !== 0x04034b50) this.refuse(`is damaged: it has no zip entry at byte ${entry}`);
      bytes = ZIP_HEADER_BYTES + header.getUint16(26, true) + header.getUint16(28, true);
      this.zipHeaders.set(entry, bytes);
    }
    return bytes;
  }
}
