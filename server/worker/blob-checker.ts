/** A damaged blob gives wrong tensors and no error, so a worker runs a stage only on blobs that it has hashed. */
import { stat } from "node:fs/promises";
import { basename } from "node:path";
import { takingTurns } from "../../src/core/async";
import { logged } from "../../src/core/debug-log";
import { partsByStage } from "../../src/models/manifest";
import type { RemoteStage } from "../../src/request/remote";
import { blobPath, readManifest, verifyBlobs } from "../packs/installed";
import type { Reporter } from "../reporter";

/** It changes when the file is written or replaced. */
async function stampOf(path: string): Promise<string | undefined> {
  const stats = await stat(path).catch(logged("A blob was not found"));
  return stats && [path, stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join();
}

export class BlobChecker {
  /** The stamps of the files whose hashes were right. */
  private readonly intact = new Set<string | undefined>();
  /** So that the workers of several GPUs hash a blob once between them. */
  private readonly inTurn = takingTurns();

  constructor(private readonly reporter: Reporter) {}

  /** Hashes those of a stage's blobs that are new or have changed, and throws if one is wrong. */
  check(folder: string, stage: RemoteStage): Promise<void> {
    return this.inTurn(() => this.checkNow(folder, stage));
  }

  private async checkNow(folder: string, stage: RemoteStage): Promise<void> {
    const name = basename(folder);
    const blobs = partsByStage(await readManifest(folder))[stage].flatMap((part) => part?.blobs ?? []);
    const stamps = await Promise.all(blobs.map((blob) => stampOf(blobPath(folder, blob))));
    const unchecked = blobs.filter((_, index) => !this.intact.has(stamps[index]));
    await verifyBlobs({ folder, name }, unchecked, `Verifying the ${stage} stage of ${name}`, this.reporter);
    for (const stamp of stamps) if (stamp) this.intact.add(stamp);
  }
}
