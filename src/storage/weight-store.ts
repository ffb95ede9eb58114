/** Verified blobs in the origin private file system, named by hash, so that models share them. */
import { readBytes } from "../core/bytes";
import { logError, logged } from "../core/debug-log";
import type { Bytes } from "../core/tensor";
import { bytesOf, type BlobRef } from "../models/manifest";
import type { ReadBlob } from "../models/weights";
import { fetchBlob, locatePack, type PackPlace } from "../net/pack-host";
import { openFolder, openSyncFile, type SyncFile } from "./opfs";
import { withRoomFor } from "./quota";

const PARALLEL_DOWNLOADS = 3;

type Movable = FileSystemFileHandle & { move(to: FileSystemDirectoryHandle, name: string): Promise<void> };

/** Where a handle has no modes, it locks other workers and tabs out of its file. */
function sharesSyncFiles(): boolean {
  const { FileSystemSyncAccessHandle: handles } = globalThis as { FileSystemSyncAccessHandle?: { prototype: object } };
  return handles !== undefined && "mode" in handles.prototype;
}

function logUnlessMissing(error: unknown): undefined {
  if ((error as Error).name !== "NotFoundError") logError("Reading the weight store", error);
}

export class WeightStore {
  /** The blobs that are being opened. All the reads that wait for one share its handle. */
  private readonly opening = new Map<string, { file: Promise<SyncFile | undefined>; readers: number }>();

  private constructor(private readonly folder: FileSystemDirectoryHandle) {}

  /** Gives nothing where the browser has no such storage, as in some private windows. */
  static async open(): Promise<WeightStore | undefined> {
    try {
      const folder = await openFolder("tabreel-blobs");
      return "createWritable" in FileSystemFileHandle.prototype ? new WeightStore(folder) : undefined;
    } catch (error) {
      logError("Opening the weight store", error);
      return undefined;
    }
  }

  /** A write lands whole or not at all, so a file of the right size is a verified blob. */
  async find(blob: BlobRef): Promise<File | undefined> {
    const file = await (await this.handleOf(blob))?.getFile();
    return file?.size === blob.bytes ? file : undefined;
  }

  /** Gives nothing if the blob is not here. The result may or may not be `into`. */
  async read(blob: BlobRef, start: number, end: number, into?: Bytes): Promise<Bytes | undefined> {
    const direct = sharesSyncFiles() && (await this.readDirectly(blob, start, into ?? new Uint8Array(end - start)));
    if (direct) return direct;
    const file = await this.find(blob);
    return file && readBytes(file.slice(start, end));
  }

  async missing(blobs: readonly BlobRef[]): Promise<BlobRef[]> {
    const files = await Promise.all(blobs.map((blob) => this.find(blob)));
    return blobs.filter((_, index) => !files[index]);
  }

  /** Downloads the blobs that are not here yet. Those that finish are kept, whatever happens to the rest. */
  async fill(
    pack: string,
    blobs: readonly BlobRef[],
    signal: AbortSignal,
    onProgress: (loaded: number, total: number) => void,
    unpaused?: () => Promise<void>,
  ): Promise<void> {
    const queue = await this.missing(blobs);
    const total = bytesOf(queue);
    if (total === 0) return;
    const { pack: url, layout } = await locatePack(pack, signal);
    const failed = new AbortController();
    let loaded = 0;
    const drainQueue = async (): Promise<void> => {
      for (let blob = queue.shift(); blob; blob = queue.shift()) {
        await unpaused?.();
        let counted = 0;
        const count = (bytes: number): void => {
          loaded += bytes - counted;
          counted = bytes;
          onProgress(loaded, total);
        };
        const options = { layout, signal: AbortSignal.any([signal, failed.signal]), onProgress: count };
        await this.write(blob, await fetchBlob(url, blob, options));
      }
    };
    const download = (): Promise<unknown> => Promise.all(Array.from({ length: PARALLEL_DOWNLOADS }, drainQueue));
    await withRoomFor(total, "this model", download).finally(() => failed.abort());
  }

  /** Moves a file that has this blob's hash into the store. */
  adopt(file: FileSystemFileHandle, { sha256 }: BlobRef): Promise<void> {
    return (file as Movable).move(this.folder, sha256);
  }

  /** Every stored blob's size, by its hash. */
  async sizes(): Promise<Map<string, number>> {
    const sizes = new Map<string, number>();
    for await (const [name, handle] of this.folder.entries()) {
      const file = handle.kind === "file" ? await handle.getFile().catch(logUnlessMissing) : undefined;
      if (file) sizes.set(name, file.size);
    }
    return sizes;
  }

  async delete(hashes: readonly string[]): Promise<void> {
    const stored = await this.sizes();
    await Promise.all(
      [...new Set(hashes)].filter((hash) => stored.has(hash)).map((hash) => this.folder.removeEntry(hash)),
    );
  }

  /** The caller has checked the bytes against their hash. */
  async write(blob: BlobRef, bytes: Bytes): Promise<void> {
    const handle = await this.folder.getFileHandle(blob.sha256, { create: true });
    const stream = await handle.createWritable();
    await stream.write(bytes).catch((error: unknown) => {
      // When the quota runs out in the middle of a large write, Chromium may report only that its pipe broke.
      const broke = error instanceof DOMException && error.name === "AbortError";
      throw broke ? new DOMException(error.message, "QuotaExceededError") : error;
    });
    await stream.close();
  }

  /** A `File` passes its bytes through the browser's own process. An open handle blocks deletion, so none stays open. */
  private async readDirectly(blob: BlobRef, at: number, into: Bytes): Promise<Bytes | undefined> {
    const shared = this.opening.get(blob.sha256) ?? { file: this.openSyncFile(blob), readers: 0 };
    this.opening.set(blob.sha256, shared);
    shared.readers++;
    const file = await shared.file;
    try {
      return file?.getSize() === blob.bytes && file.read(into, { at }) === into.length ? into : undefined;
    } finally {
      if (--shared.readers === 0) {
        this.opening.delete(blob.sha256);
        file?.close();
      }
    }
  }

  private async openSyncFile(blob: BlobRef): Promise<SyncFile | undefined> {
    const handle = await this.handleOf(blob);
    return handle && openSyncFile(handle, { mode: "read-only" }).catch(logged("Opening a blob for direct reads"));
  }

  private handleOf({ sha256 }: BlobRef): Promise<FileSystemFileHandle | undefined> {
    return this.folder.getFileHandle(sha256).catch(logUnlessMissing);
  }
}

/** Reads from the store where it can, and otherwise from the host. */
export function blobReader(pack: string, store: WeightStore | undefined): ReadBlob {
  let place: Promise<PackPlace> | undefined;
  const fromHost = async (blob: BlobRef): Promise<Bytes> => {
    const { pack: url, layout } = await (place ??= locatePack(pack));
    return fetchBlob(url, blob, { layout });
  };
  // Reads run forward through a part, so the last two fetched blobs answer nearly all of them.
  let recent: { sha256: string; bytes: Promise<Bytes> }[] = [];
  return async (blob, start, end, into) => {
    const stored = await store?.read(blob, start, end, into);
    if (stored) return stored;
    const { sha256 } = blob;
    const entry = recent.find((other) => other.sha256 === sha256) ?? { sha256, bytes: fromHost(blob) };
    recent = [entry, ...recent.filter((other) => other !== entry)].slice(0, 2);
    const bytes = (await entry.bytes).subarray(start, end);
    into?.set(bytes);
    return into ?? bytes.slice();
  };
}
