import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { catalogueEntry } from "../../../src/convert/catalogue";
import type { ResumeStore } from "../../../src/convert/sink";
import { allBlobsOf, partsOf } from "../../../src/models/manifest";
import { assertWritable, removeFolder, replaceFolder } from "../../files";
import { Hub } from "../../packs/hub";
import {
  assertDisposable,
  findDamagedBlob,
  linkBlobs,
  packsIn,
  readPackManifest,
  readPacks,
} from "../../packs/installed";
import { withPullLock } from "../../packs/pull-lock";
import { buildPack } from "../../packs/write-pack";
import type { Reporter } from "../../reporter";
import { writeWhole } from "../output";

/** Finds parts among the installed packs, and keeps in `states` those that this pull has finished. */
async function resumeStore(models: string, states: string, pack: string, reporter: Reporter): Promise<ResumeStore> {
  const installed = await readPacks(packsIn(models));
  return {
    async get(key) {
      const path = join(states, key);
      return existsSync(path) ? (JSON.parse(await readFile(path, "utf8")) as unknown) : undefined;
    },
    set: (key, state) => writeWhole(join(states, key), JSON.stringify(state)),
    async findPart(origin) {
      for (const { folder, manifest } of installed) {
        const part = partsOf(manifest).find(([, part]) => part.origin === origin)?.[1];
        if (!part || (await findDamagedBlob(folder, part.blobs, "Checking weights that are already here", reporter)))
          continue;
        await linkBlobs(folder, pack, part.blobs);
        return part;
      }
      return undefined;
    },
  };
}

/** All unfinished work stays in the folder `work`, from which the next run resumes. */
async function install(id: string, models: string, work: string, reporter: Reporter): Promise<void> {
  assertDisposable(join(models, id));
  const [pack, states, downloads] = ["pack", "states", "downloads"].map((name) => join(work, name));
  await mkdir(states, { recursive: true });
  try {
    const hub = await Hub.open(downloads, reporter);
    const recipe = await catalogueEntry(id).recipe((repository) => hub.repository(repository));
    recipe.card.credits = await hub.withRevisions(recipe.card.credits);
    await buildPack(recipe, pack, reporter, await resumeStore(models, states, pack, reporter));
  } catch (error) {
    if (!existsSync(downloads)) await removeFolder(work);
    throw error;
  }
  // A part that was interrupted, and has since changed on the hub, leaves blobs that nothing uses.
  const used = new Set(allBlobsOf(await readPackManifest(pack)).map(({ sha256 }) => sha256));
  for (const name of await readdir(join(pack, "blobs"))) if (!used.has(name)) await rm(join(pack, "blobs", name));
  await replaceFolder(pack, join(models, id));
  await removeFolder(work);
  reporter.say(`${id} is ready, in ${join(models, id)}`);
}

export async function pull(id: string, models: string, reporter: Reporter): Promise<void> {
  // An unknown id is refused before it names a folder.
  catalogueEntry(id);
  assertWritable(join(models, id), models);
  await mkdir(models, { recursive: true });
  const work = join(models, `.pulling-${id}`);
  await withPullLock(work, reporter, (locked) => install(id, models, work, locked));
}
