/** Packs as the files of a static site. */
import { constants } from "node:fs";
import { copyFile, writeFile } from "node:fs/promises";
import { join, posix } from "node:path";
import { allBlobsOf, bytesOf } from "../../src/models/manifest";
import { blobFiles, LAYOUT_FORMAT, type SiteLayout } from "../../src/models/site-layout";
import { blobPath, packReader, verifyBlobs, type InstalledPack } from "../packs/installed";
import type { Reporter } from "../reporter";
import { CLOUDFLARE_PAGES } from "./limits";
import type { SiteFile } from "./site-folder";

/** A shared blob stays with the first pack that has it. Nothing if every blob can lie whole in its own pack. */
export function layoutFor(packs: InstalledPack[]): SiteLayout | undefined {
  const layout: SiteLayout = { format: LAYOUT_FORMAT, pieceBytes: CLOUDFLARE_PAGES.fileBytes, shared: {} };
  const holders = new Map<string, string>();
  for (const { id, manifest } of packs) {
    for (const { sha256 } of allBlobsOf(manifest)) {
      const holder = holders.get(sha256);
      if (holder) layout.shared[sha256] = holder;
      else holders.set(sha256, id);
    }
  }
  const isCut = packs.some(({ manifest }) => allBlobsOf(manifest).some(({ bytes }) => bytes > layout.pieceBytes));
  return isCut || Object.keys(layout.shared).length > 0 ? layout : undefined;
}

/** The blobs that the pack holds itself, which are verified here, and then its manifest. */
export async function packFiles(
  { id, folder, manifest }: InstalledPack,
  layout: SiteLayout | undefined,
  reporter: Reporter,
): Promise<SiteFile[]> {
  const blobs = allBlobsOf(manifest).filter(({ sha256 }) => (layout?.shared[sha256] ?? id) === id);
  await verifyBlobs({ folder, name: id }, blobs, `Verifying ${id}`, reporter);
  let copied = 0;
  const files = blobs.flatMap((blob) =>
    blobFiles(blob, layout).map(({ path, offset, bytes }) => ({
      path: posix.join("models", id, path),
      async write(target: string) {
        if (bytes === blob.bytes) await copyFile(blobPath(folder, blob), target, constants.COPYFILE_FICLONE);
        else await writeFile(target, await packReader(folder)(blob, offset, offset + bytes));
        reporter.progress(`Copying ${id}`, (copied += bytes), bytesOf(blobs));
      },
    })),
  );
  const copyManifest = (target: string): Promise<void> => copyFile(join(folder, "manifest.json"), target);
  return [...files, { path: `models/${id}/manifest.json`, write: copyManifest }];
}
