/** The model from which a single file takes its other parts. */
import { resolve } from "node:path";
import { CATALOGUE_IDS } from "../../src/convert/catalogue";
import { diffusersRecipe, readTransformerConfigs } from "../../src/convert/diffusers";
import { channelsOf, readsClip } from "../../src/convert/inferred-configs";
import { QUANTIZATIONS, type Quantization } from "../../src/convert/recipe";
import { baseFromPack, refuseWithoutText, type BaseModel, type SingleFile } from "../../src/convert/single-file";
import { readConfig } from "../../src/convert/source";
import { UpstreamText } from "../../src/convert/upstream-configs";
import { TabreelError } from "../../src/core/errors";
import { takes } from "../../src/models/families";
import { WAN22_CHANNELS } from "../../src/models/wan22/family";
import type { Reporter } from "../reporter";
import { findModel, installedPacks, isPack, linkBlobs, readManifest, readPacks, verifyBlobs } from "./installed";
import { localFolder } from "./local-source";

async function fromDiffusers(folder: string, quantization: Quantization): Promise<BaseModel> {
  const recipe = await diffusersRecipe(localFolder(folder), resolve(folder), quantization);
  if (!recipe.parts.text) refuseWithoutText(recipe.card);
  const { dit: config } = await readTransformerConfigs(localFolder(folder));
  const text = await readConfig(localFolder(folder)("text_encoder/config.json"), UpstreamText);
  const bits = QUANTIZATIONS[quantization];
  return { ...recipe, dit: { config, bits: bits.dit }, text: { config: text, bits: bits.text } };
}

/** The id of the catalogue's first installed model that has what the file lacks. */
export async function defaultBase({ name, tensors }: SingleFile, models: string): Promise<string> {
  const needsClip = readsClip(tensors);
  const channels = channelsOf(tensors);
  const suitable = (await readPacks(installedPacks(models))).filter(
    ({ manifest }) =>
      !("kind" in manifest) &&
      takes(manifest, "prompt") &&
      (!needsClip || manifest.parts.clip) &&
      (!channels || channels === manifest.parts.dit.config.channels),
  );
  const found = CATALOGUE_IDS.find((id) => suitable.some((pack) => pack.id === id));
  if (found) return found;
  const wanted = needsClip ? "wan-1.3b-i2v" : channels === WAN22_CHANNELS ? "wan-5b" : "wan-1.3b";
  const problem = `${name} needs the other parts of a Wan model, and none that has them is installed.`;
  throw new TabreelError("model-not-found", `${problem} Name one with --base, or run: tabreel pull ${wanted}`);
}

/**
 * `base` is an installed model's id, a pack or a Diffusers folder. `quantize` applies only to the last.
 * `pack` is the folder of the new pack.
 */
export async function openBaseModel(
  { base, models, quantize = "none" }: { base: string; models: string; quantize?: Quantization | undefined },
  pack: string,
  reporter: Reporter,
): Promise<BaseModel> {
  const folder = findModel(installedPacks(models), base, "base");
  if (!isPack(folder)) return fromDiffusers(folder, quantize);
  return baseFromPack(await readManifest(folder), async ({ blobs }) => {
    await verifyBlobs({ folder, name: folder }, blobs, "Checking the base's weights", reporter);
    await linkBlobs(folder, pack, blobs);
  });
}
