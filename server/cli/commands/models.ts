import { rm } from "node:fs/promises";
import { CATALOGUE_IDS } from "../../../src/convert/catalogue";
import { formatBytes } from "../../../src/core/bytes";
import { messageOf } from "../../../src/core/errors";
import { cardOf, PUBLISHED_MODELS } from "../../../src/models/catalogue";
import { allBlobsOf } from "../../../src/models/manifest";
import { refuse } from "../../../src/request/refuse";
import {
  assertDisposable,
  findPack,
  installedPacks,
  packsIn,
  readPackManifest,
  summarize,
  verifyBlobs,
} from "../../packs/installed";
import { printable, type Reporter } from "../../reporter";

export async function listModels(models: string, json: boolean, reporter: Reporter): Promise<void> {
  const installed = await summarize(installedPacks(models), (error) => reporter.say(messageOf(error)));
  const absent = CATALOGUE_IDS.filter((id) => !installed.some((model) => model.id === id));
  const available = absent.map((id) => ({ id, title: cardOf(id).title }));
  if (json) return console.log(JSON.stringify({ installed, available }));
  const rows = [
    ...installed.map(({ id, title, downloadBytes }) => [id, formatBytes(downloadBytes), title]),
    ...available.map(({ id, title }) => [id, "not pulled", title]),
  ];
  const width = Math.max(...rows.map(([id]) => id.length));
  for (const [id, size, title] of rows) console.log(`${id.padEnd(width)}  ${size.padStart(10)}  ${printable(title)}`);
}

/** Checks one model, or all that are installed. */
export async function verifyModels(id: string | undefined, models: string, reporter: Reporter): Promise<void> {
  const packs = installedPacks(models);
  for (const name of id === undefined ? packs.keys() : [id]) {
    const folder = findPack(packs, name);
    const blobs = allBlobsOf(await readPackManifest(folder));
    const advice = PUBLISHED_MODELS.has(name) ? ` To repair it, run: tabreel pull ${name}` : "";
    await verifyBlobs({ folder, name, advice }, blobs, `Verifying ${name}`, reporter);
    console.log(`${name}: all ${blobs.length} blobs are intact.`);
  }
}

export async function removeModel(id: string, models: string): Promise<void> {
  const pack = findPack(installedPacks(models), id);
  if (!packsIn(models).has(id)) refuse(`${id} comes with Tabreel and cannot be removed.`);
  assertDisposable(pack);
  await rm(pack, { recursive: true });
  console.log(`Removed ${id}.`);
}
