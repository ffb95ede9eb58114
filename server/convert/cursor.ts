import type { Bytes } from "../../src/core/tensor";
import type { CheckpointFile } from "./checkpoint";

/** Reads little-endian values from a header, and refuses to pass its end. */
export class Cursor {
  position = 0;
  private readonly buffer: Buffer;

  constructor(
    readonly file: CheckpointFile,
    bytes: Bytes,
  ) {
    this.buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  take(length: number): Buffer {
    if (!(length <= this.buffer.length - this.position))
      this.file.refuse("is truncated or damaged: its header runs past its end");
    return this.buffer.subarray(this.position, (this.position += length));
  }

  unsigned(bytes: 1 | 2 | 4 | 8): number {
    return bytes === 8 ? Number(this.take(8).readBigUInt64LE()) : this.take(bytes).readUIntLE(0, bytes);
  }

  /** UTF-8 after its length. */
  string(lengthBytes: 1 | 4 | 8): string {
    return this.take(this.unsigned(lengthBytes)).toString();
  }

  line(): string {
    const end = this.buffer.indexOf("\n", this.position);
    return this.take((end < 0 ? Infinity : end + 1) - this.position)
      .toString()
      .trimEnd();
  }
}
