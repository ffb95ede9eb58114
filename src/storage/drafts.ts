/** Unfinished blobs in the origin private file system, beside the state from which their conversion goes on. */
import type { BlobSink, ResumeStore, WrittenPart } from "../convert/sink";
import { sum, type Bytes } from "../core/tensor";
import type { BlobRef } from "../models/manifest";
import { openFolder, openSyncFile, type SyncFile } from "./opfs";
import type { WeightStore } from "./weight-store";

const FOLDER = "tabreel-drafts";

/** A state's name is the start of its drafts' names. It goes first, so that none ever speaks of a deleted draft. */
export async function deleteDrafts(key = ""): Promise<void> {
  const folder = await openFolder(FOLDER);
  const names: string[] = [];
  for await (const name of folder.keys()) if (name.startsWith(key)) names.push(name);
  for (const name of names.sort()) await folder.removeEntry(name);
}

export async function draftBytes(): Promise<number> {
  const sizes: number[] = [];
  for await (const handle of (await openFolder(FOLDER)).values())
    if (handle.kind === "file") sizes.push((await handle.getFile()).size);
  return sum(sizes);
}

/** Only in a worker, and one at a time. A finished blob is moved into the weight store, so nothing is held twice. */
export class DraftSink implements BlobSink {
  readonly resume: ResumeStore | undefined;
  /** The drafts that were written since the last state was. */
  private readonly files = new Map<string, SyncFile>();

  private constructor(
    private readonly folder: FileSystemDirectoryHandle,
    private readonly store: WeightStore,
    storedParts: WrittenPart[] | undefined,
  ) {
    this.resume = storedParts && {
      get: (key) => this.readState(key),
      set: (key, state) => this.writeState(key, state),
      findPart: (origin) => Promise.resolve(storedParts.find((part) => part.origin === origin)),
    };
  }

  /** Without `storedParts`, nothing is reused or resumed. */
  static async open(store: WeightStore, storedParts?: WrittenPart[]): Promise<DraftSink> {
    return new DraftSink(await openFolder(FOLDER), store, storedParts);
  }

  async write(draft: string, at: number, bytes: Bytes): Promise<void> {
    const file =
      this.files.get(draft) ?? (await openSyncFile(await this.folder.getFileHandle(draft, { create: true })));
    this.files.set(draft, file);
    if (file.write(bytes, { at }) !== bytes.length) throw new DOMException("The disk is full.", "QuotaExceededError");
  }

  async read(draft: string): Promise<Bytes> {
    this.close();
    const file = await openSyncFile(await this.folder.getFileHandle(draft));
    const bytes = new Uint8Array(file.getSize());
    file.read(bytes, { at: 0 });
    file.close();
    return bytes;
  }

  async commit(draft: string, blob: BlobRef): Promise<boolean> {
    const handle = await this.find(draft);
    // A blob that is here already may be open in a running job.
    if (handle) await ((await this.store.find(blob)) ? this.folder.removeEntry(draft) : this.store.adopt(handle, blob));
    return (await this.store.find(blob)) !== undefined;
  }

  discard(key: string): Promise<void> {
    this.close();
    return deleteDrafts(key);
  }

  close(): void {
    for (const file of this.files.values()) {
      file.flush();
      file.close();
    }
    this.files.clear();
  }

  private find(name: string): Promise<FileSystemFileHandle | undefined> {
    return this.folder.getFileHandle(name).catch((error: unknown) => {
      if ((error as Error).name !== "NotFoundError") throw error;
      return undefined;
    });
  }

  private async readState(key: string): Promise<unknown> {
    const text = await (await (await this.find(key))?.getFile())?.text();
    // A file is empty until its first write has landed.
    return text ? (JSON.parse(text) as unknown) : undefined;
  }

  private async writeState(key: string, state: unknown): Promise<void> {
    this.close();
    const stream = await (await this.folder.getFileHandle(key, { create: true })).createWritable();
    await stream.write(JSON.stringify(state));
    await stream.close();
  }
}
