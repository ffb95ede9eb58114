/** Checkpoints on this disk. */
import { existsSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { refuseCheckpoint, type ByteSource, type Source, type SourceFile } from "../../src/convert/source";

export function openFile(path: string): ByteSource {
  const size = statSync(path, { throwIfNoEntry: false })?.size;
  if (size === undefined) refuseCheckpoint(`${path} is missing.`);
  return {
    name: basename(path),
    size,
    async read(offset, length) {
      const file = await open(path);
      const bytes = new Uint8Array(length);
      const { bytesRead } = await file.read(bytes, 0, length, offset).finally(() => file.close());
      return bytesRead === length ? bytes : refuseCheckpoint(`${basename(path)} shrank while it was being read.`);
    },
  };
}

export function localFolder(folder: string): Source {
  return (relative) => {
    const path = join(folder, relative);
    return {
      name: path,
      exists: () => Promise.resolve(existsSync(path)),
      version: () => Promise.resolve(undefined),
      open: () => Promise.resolve(path).then(openFile),
    };
  };
}

export function localFile(path: string): SourceFile {
  return localFolder(dirname(path))(basename(path));
}

export function isDiffusersFolder(folder: string): boolean {
  return existsSync(join(folder, "transformer", "config.json"));
}
