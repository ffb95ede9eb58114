/**
 * The clips that were made for a film's shots. Each is named by all that it was made from, so a shot that has not
 * changed finds its clip, wherever it has moved to. A record keeps the seeds that were drawn for shots that name none.
 */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { mapSeries } from "../../src/core/async";
import { fingerprint } from "../../src/core/bytes";
import { parseJson, Sha256, validate } from "../../src/core/validate";
import type { Manifest } from "../../src/models/manifest";
import { shotRequest } from "../../src/pipeline/plan/shot";
import { mapFilmFiles } from "../../src/request/film/files";
import { splitShot, type Film, type Shot } from "../../src/request/film/schema";
import { withoutDeviceOptions } from "../../src/request/options";
import { randomSeed, schemasOf } from "../../src/request/schema";
import { fileHasher } from "./input-files";
import { writeWhole } from "./output";

const RECORD = "shots.json";
const RECORD_FORMAT = 1;

/** `recipe` stands for a shot's own request. A shot that is an existing clip has null. */
const Entry = v.nullable(v.object({ recipe: Sha256, ...schemasOf(["seed"]), clip: v.string() }));
type Entry = v.InferOutput<typeof Entry>;
const ShotRecord = v.object({
  format: v.literal(RECORD_FORMAT, `must be ${RECORD_FORMAT}, the only one that this release of Tabreel reads`),
  shots: v.array(Entry),
});

export interface ShotClip {
  seed: number;
  /** Where its clip is, or will be. */
  path: string;
}

/** A shot keeps the seed of the entry with its recipe, or else that of the changed shot whose place it has. */
export function keptSeeds(recipes: readonly (string | undefined)[], earlier: readonly Entry[]): (number | undefined)[] {
  const free = [...earlier];
  const seeds: (number | undefined)[] = recipes.map(() => undefined);
  const searches = [
    (recipe: string, index: number) => (free[index]?.recipe === recipe ? index : -1),
    (recipe: string) => free.findIndex((entry) => entry?.recipe === recipe),
    (_: string, index: number) => index,
  ];
  for (const search of searches) {
    for (const [index, recipe] of recipes.entries()) {
      const place = recipe === undefined || seeds[index] !== undefined ? -1 : search(recipe, index);
      if (!free[place]) continue;
      seeds[index] = free[place].seed;
      free[place] = null;
    }
  }
  return seeds;
}

/** Where the film leaves a shot's clip, as far as its fields say. */
function endOf({ clip, trimStart = 0, trimEnd = Infinity, seconds = Infinity }: Shot): number {
  return Math.min(trimEnd, clip === undefined ? seconds : trimStart + seconds);
}

/** The order of fields, the device and `omitPrompt` change no frame. */
function digestOf(request: object, ...rest: unknown[]): Promise<string> {
  const fields = Object.entries<unknown>(withoutDeviceOptions({ ...request }));
  const counted = fields.filter(([field, value]) => field !== "omitPrompt" && value !== undefined);
  return fingerprint([counted.sort(([a], [b]) => (a < b ? -1 : 1)), rest]);
}

export class ShotFolder {
  private entries: Entry[] = [];

  constructor(readonly path: string) {}

  /** `film` has its files found, and `manifests` one for each shot that is generated. */
  async takesFor(film: Film, manifests: readonly (Manifest | undefined)[]): Promise<(ShotClip | undefined)[]> {
    const { shots, ...shared } = await mapFilmFiles({ ...film, music: undefined, logo: undefined }, fileHasher());
    const recipes = await mapSeries(
      shots,
      async (shot, index) => manifests[index] && digestOf(splitShot(shot).request),
    );
    const seeds = keptSeeds(recipes, this.readRecord());

    this.entries = [];
    for (const [index, shot] of shots.entries()) {
      const [manifest, recipe] = [manifests[index], recipes[index]];
      if (!manifest || !recipe) {
        this.entries.push(null);
        continue;
      }
      const seed = shot.seed ?? seeds[index] ?? randomSeed();
      const before = shots[index - 1];
      const opening = shot.transition === "continue" && [this.entries[index - 1]?.clip ?? before.clip, endOf(before)];
      const request = shotRequest({ ...shot, seed, transition: "cut" }, shared, manifest);
      const digest = await digestOf(request, manifest.parts.dit.blobs, opening);
      this.entries.push({ recipe, seed, clip: `${digest.slice(0, 16)}.mp4` });
    }
    return this.entries.map((entry) => (entry ? { seed: entry.seed, path: join(this.path, entry.clip) } : undefined));
  }

  /** Before any shot is made, so that an interrupted run goes on with the same seeds. */
  async saveRecord(): Promise<void> {
    if (!this.entries.some(Boolean)) return;
    const text = `${JSON.stringify({ format: RECORD_FORMAT, shots: this.entries }, null, 2)}\n`;
    const path = join(this.path, RECORD);
    if (!existsSync(path) || readFileSync(path, "utf8") !== text) await writeWhole(path, text);
  }

  private readRecord(): Entry[] {
    const path = join(this.path, RECORD);
    if (!existsSync(path)) return [];
    const json = parseJson(readFileSync(path, "utf8"), "invalid-request", path);
    return validate(ShotRecord, json, "invalid-request", path).shots;
  }
}
