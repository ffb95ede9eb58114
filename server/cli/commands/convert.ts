import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { fingerprint } from "../../../src/core/bytes";
import { refuse } from "../../../src/request/refuse";
import { CONVERTER_REVISION } from "../../../src/convert/conversion";
import { CARD_FILE, COMPONENTS, diffusersRecipe, PORTRAIT_FILE } from "../../../src/convert/diffusers";
import { enhancerRecipe } from "../../../src/convert/llama";
import {
  QUANTIZATIONS,
  rifeRecipe,
  type HelperRecipe,
  type Quantization,
  type Recipe,
} from "../../../src/convert/recipe";
import { checkSamplingChoices, SAMPLING_FIELDS, type SamplingChoices } from "../../../src/convert/sampling-choices";
import { openSingleFile, singleFileRecipe, type SingleFileOptions } from "../../../src/convert/single-file";
import { PIPELINE_FILE } from "../../../src/convert/wan22";
import { upscalerRecipe } from "../../../src/convert/websr";
import { assertWritable, homeFolder, isFile, replaceFolder, withScratchFolder } from "../../files";
import { defaultBase, openBaseModel } from "../../packs/base-model";
import { assertDisposable, findModel, installedPacks, isPack } from "../../packs/installed";
import { localFile, localFolder } from "../../packs/local-source";
import { buildPack } from "../../packs/write-pack";
import type { Reporter } from "../../reporter";

function recipeFor(source: string, quantization: Quantization): Promise<Recipe | HelperRecipe> | HelperRecipe {
  if (isFile(source)) {
    if (/\.(pkl|zip)$/i.test(source)) return rifeRecipe(localFile(source), basename(source));
    if (/\.json$/i.test(source)) return upscalerRecipe(localFile(source), basename(source));
    refuse(
      `${source} is one file. If it is a DiT or a text encoder, name the model that has the other parts, as in --base wan-1.3b.`,
    );
  }
  if (!["config.json", "tokenizer.json"].every((name) => existsSync(join(source, name))))
    return diffusersRecipe(localFolder(source), resolve(source), quantization);
  const credit = { source: basename(resolve(source)), licence: "See its model card" };
  return enhancerRecipe(localFolder(source), credit, QUANTIZATIONS[quantization].dit);
}

async function writePack(
  out: string,
  reporter: Reporter,
  recipeIn: (pack: string) => Promise<Recipe | HelperRecipe>,
): Promise<void> {
  assertWritable(out, out);
  assertDisposable(out);
  await withScratchFolder(out, async (scratch) => {
    await buildPack(await recipeIn(scratch), scratch, reporter);
    await replaceFolder(scratch, resolve(out));
  });
}

export function convert(source: string, out: string, quantization: Quantization, reporter: Reporter): Promise<void> {
  return writePack(out, reporter, async () => recipeFor(source, quantization));
}

export interface ConvertFlags extends SamplingChoices {
  out: string;
  quantize: Quantization;
  /** The model that a single file takes its other parts from. */
  base?: string | undefined;
  models: string;
}

async function convertFile(
  source: string,
  flags: SingleFileOptions & { out: string; base: string; models: string },
  reporter: Reporter,
): Promise<void> {
  const single = await openSingleFile(localFile(source));
  const note = (message: string): void => reporter.say(`Note: ${message}`);
  await writePack(flags.out, reporter, async (pack) =>
    singleFileRecipe(single, await openBaseModel(flags, pack, reporter), flags, note),
  );
}

export async function convertCommand(source: string, flags: ConvertFlags, reporter: Reporter): Promise<void> {
  const { out, quantize, base } = flags;
  if (base === undefined) {
    const stray = SAMPLING_FIELDS.find((field) => flags[field] !== undefined);
    if (stray) refuse(`--${stray} goes with one file and --base. A folder's defaults are in its ${CARD_FILE}.`);
    return convert(source, out, quantize, reporter);
  }
  if (!isFile(source)) {
    if (!existsSync(source)) refuse(`${source} does not exist.`);
    refuse(`${source} is a folder, and --base goes with one DiT file or text encoder.`);
  }
  checkSamplingChoices(flags);
  await convertFile(source, { ...flags, base }, reporter);
}

function stampOf(path: string): unknown[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  return [stats?.size, stats?.ctimeMs];
}

/** The size and time of every file that a conversion could read. */
function listing(source: string): unknown[] {
  const files = COMPONENTS.filter((name) => existsSync(join(source, name))).flatMap((name) =>
    readdirSync(join(source, name)).map((file) => join(name, file)),
  );
  return [...files, CARD_FILE, PORTRAIT_FILE, PIPELINE_FILE].map((file) => [file, ...stampOf(join(source, file))]);
}

/** One pack is kept for `sources`. It is made again, in the same place, only when `version` changes. */
async function cached(sources: unknown, version: unknown[], make: (pack: string) => Promise<void>): Promise<string> {
  const versions = join(homeFolder(), "converted", await fingerprint(sources));
  const pack = join(versions, await fingerprint([CONVERTER_REVISION, ...version]));
  if (isPack(pack)) return pack;
  await make(pack);
  const outdated = readdirSync(versions)
    .map((name) => join(versions, name))
    .filter((other) => other !== pack && isPack(other));
  for (const other of outdated) rmSync(other, { recursive: true, force: true });
  return pack;
}

/** The unquantised pack of a Diffusers folder. */
export function convertedOnce(source: string, reporter: Reporter): Promise<string> {
  return cached(resolve(source), [COMPONENTS, listing(source)], (pack) => convert(source, pack, "none", reporter));
}

/** The pack of a DiT or a text encoder, which is quantised if its base is. */
export async function fileConvertedOnce(
  source: string,
  { base: given, models }: { base?: string | undefined; models: string },
  reporter: Reporter,
): Promise<string> {
  const base = given ?? (await defaultBase(await openSingleFile(localFile(source)), models));
  if (given === undefined)
    reporter.say(`Note: The other parts and the defaults are those of ${base}. --base names another.`);
  const folder = resolve(findModel(installedPacks(models), base, "base"));
  const version = [stampOf(source), isPack(folder) ? stampOf(join(folder, "manifest.json")) : listing(folder)];
  return cached([resolve(source), folder], version, (out) => convertFile(source, { out, base, models }, reporter));
}
