/**
 * Files in the origin private file system for what grows with a clip's length. A finished clip is a view of such a
 * file, so each page has a folder, which lasts as long as the page holds that folder's Web Lock.
 */
import { logged } from "../core/debug-log";
import { TabreelError } from "../core/errors";
import { memoryTempFile, type TempFile } from "../core/temp-file";
import { holdForLife, ifUnlocked } from "./locks";
import { openFolder, openSyncFile } from "./opfs";
import { isQuotaError } from "./quota";

const ROOT = "tabreel-spools";
const lockOf = (folder: string): string => `${ROOT}/${folder}`;

async function claimFolder(): Promise<string> {
  const own = crypto.randomUUID();
  await holdForLife(lockOf(own));
  const folders = await openFolder(ROOT);
  for await (const name of folders.keys()) {
    await ifUnlocked(lockOf(name), () =>
      folders.removeEntry(name, { recursive: true }).catch(logged("Deleting temp files")),
    );
  }
  return own;
}

let claimed: Promise<string | undefined> | undefined;

/** This page's folder, if the browser has file storage. The first call deletes the folders of closed pages. */
export function tempFolder(): Promise<string | undefined> {
  return (claimed ??= claimFolder().catch(logged("Making a folder for temp files")));
}

/** Deletes what a `TempFile` in this page's folder gave when it was finished. One in memory has no name, and needs nothing. */
export async function removeTempFile(file: Blob): Promise<void> {
  const name = await tempFolder();
  if (!(name && file instanceof File)) return;
  await openFolder(ROOT)
    .then((folders) => folders.getDirectoryHandle(name))
    .then((folder) => folder.removeEntry(file.name))
    .catch(logged("Deleting a temp file"));
}

/** Only in a worker. */
export async function openTempFile(folderName: string | undefined): Promise<TempFile> {
  const file = folderName && (await openFile(folderName).catch(logged("Opening a temp file")));
  return file || memoryTempFile();
}

async function openFile(folderName: string): Promise<TempFile> {
  const name = crypto.randomUUID();
  const folder = await (await openFolder(ROOT)).getDirectoryHandle(folderName, { create: true });
  const handle = await folder.getFileHandle(name, { create: true });
  const file = await openSyncFile(handle);
  return {
    write(at, bytes) {
      try {
        if (file.write(bytes, { at }) === bytes.length) return;
      } catch (error) {
        if (!isQuotaError(error)) throw error;
      }
      throw new TabreelError("storage-full", "the browser has no room to write this clip.");
    },
    read(at, length) {
      const bytes = new Uint8Array(length);
      file.read(bytes, { at });
      return bytes;
    },
    finish() {
      file.close();
      return handle.getFile();
    },
    discard() {
      file.close();
      return folder.removeEntry(name);
    },
  };
}
