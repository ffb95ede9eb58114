/** The origin private file system. */

/** One at the root, which is made if it is missing. */
export async function openFolder(name: string): Promise<FileSystemDirectoryHandle> {
  return (await navigator.storage.getDirectory()).getDirectoryHandle(name, { create: true });
}

/** The page's types lack this, as only a worker can open it. */
export interface SyncFile {
  getSize(): number;
  read(bytes: Uint8Array, options: { at: number }): number;
  write(bytes: Uint8Array, options: { at: number }): number;
  flush(): void;
  close(): void;
}

type Openable = FileSystemFileHandle & { createSyncAccessHandle(options?: object): Promise<SyncFile> };

/** Chromium never answers if the handle is garbage collected while its file is being opened, so it is held here. */
const opening = new Set<{ handle: FileSystemFileHandle }>();

export function openSyncFile(handle: FileSystemFileHandle, options?: { mode: "read-only" }): Promise<SyncFile> {
  const held = { handle };
  const file = (handle as Openable).createSyncAccessHandle(options);
  opening.add(held);
  return file.finally(() => opening.delete(held));
}
