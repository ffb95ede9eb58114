/** A pack from one file, a DiT or a text encoder, with every other part from a base model. */
import type { Bits } from "../core/quantization";
import type { DitConfig, TextConfig } from "../models/configs";
import { takes } from "../models/families";
import { manifestText, partsOf, type Contents, type Manifest, type ModelCard } from "../models/manifest";
import { textWeights } from "../models/umt5/graph";
import { ditWeights } from "../models/wan/graph";
import { refuse } from "../request/refuse";
import { DEFAULT_ATTENTION_RATIO } from "../request/schema";
import { openCheckpoint } from "./formats";
import { identify, type Identified } from "./identify";
import { inferDitConfig, inferTextConfig } from "./inferred-configs";
import {
  planNetwork,
  QUANTIZATIONS,
  type PartPlan,
  type PartRecipe,
  type Quantization,
  type Recipe,
  type StoredPart,
} from "./recipe";
import { withSampling, type SamplingChoices } from "./sampling-choices";
import { baseName, refuseCheckpoint, type SourceFile } from "./source";
import { NAMINGS } from "./weight-naming";

/** A model's recipe, and the two networks that a file can take the place of. */
export interface BaseModel extends Recipe {
  dit: { config: DitConfig; bits?: Bits | undefined };
  text: { config: TextConfig; bits?: Bits | undefined };
}

/** A file whose header has been read. */
export type SingleFile = Exclude<Identified, { kind: "lora" }> & { file: SourceFile; name: string };

export interface SingleFileOptions extends SamplingChoices {
  /** Without it, the file is quantised if the part that it replaces is. */
  quantize?: Quantization | undefined;
}

export async function openSingleFile(file: SourceFile): Promise<SingleFile> {
  const name = baseName(file.name);
  const found = identify(await openCheckpoint([await file.open()]), name);
  if (found.kind !== "lora") return { ...found, file, name };
  refuseCheckpoint(`${name} is a LoRA, not a whole model. Give it to a request as a LoRA.`);
}

export function refuseWithoutText({ title }: Pick<ModelCard, "title">): never {
  refuse(`${title} is driven by audio and has no text encoder, so it cannot be a base.`);
}

/** `copyBlobs` puts a part's blobs where the new pack's are. */
export function baseFromPack(manifest: Manifest, copyBlobs: (part: Contents) => Promise<void>): BaseModel {
  if (!takes(manifest, "prompt")) refuseWithoutText(manifest);
  const { parts: _, ...card } = JSON.parse(manifestText(manifest)) as ModelCard & { parts: unknown };
  const stored = (part: Contents): StoredPart => ({ adopt: () => copyBlobs(part).then(() => part) });
  const parts = Object.fromEntries(partsOf(manifest).map(([name, part]) => [name, stored(part)]));
  return { card, parts, dit: manifest.parts.dit, text: manifest.parts.text };
}

function refuseBase({ name }: SingleFile, ours: string, { card }: BaseModel, theirs: string): never {
  refuseCheckpoint(`${name} ${ours}, but ${card.title} has ${theirs}. Use another base.`);
}

function plannedPart(label: string, { file }: SingleFile, plan: PartPlan): PartRecipe {
  return { label, files: [file], settings: [plan.config, plan.bits], plan: () => Promise.resolve(plan) };
}

/** VACE blocks run the DiT's own block graph, and feed layers of it by number. */
function findVaceMismatch(ours: BaseModel["dit"], theirs: BaseModel["dit"]): string | undefined {
  const fields = ["heads", "headDim", "ffnDim", "layers", "crossAttentionNorm"] as const;
  if (ours.config.sparse !== theirs.config.sparse) return "their attention is of another kind than this DiT's";
  if (ours.config.image ?? fields.some((field) => ours.config[field] !== theirs.config[field]))
    return "they were made for a DiT of another shape";
  if (ours.bits !== theirs.bits) return `they need --quantize ${theirs.bits ? "int8" : "none"}`;
  return undefined;
}

function withDit(single: SingleFile, base: BaseModel, bits: Bits | undefined, note: (message: string) => void): Recipe {
  const { name, tensors } = single;
  const config = inferDitConfig(tensors, name, base.dit.config);
  const { textDim, channels } = base.dit.config;
  if (config.textDim !== textDim)
    refuseBase(single, `reads text ${config.textDim} wide`, base, `a text encoder ${textDim} wide`);
  if (config.channels !== channels)
    refuseBase(single, `makes ${config.channels} channels`, base, `an autoencoder with ${channels}`);
  const network = { config, bits, weights: ditWeights(config, bits) };

  const { dit: _, clip, vace, ...shared } = base.parts;
  const parts: Recipe["parts"] = {
    dit: plannedPart("DiT", single, planNetwork("DiT", network, tensors, { ignored: NAMINGS.dit.ignored })),
    ...shared,
    ...(config.image && clip && { clip }),
  };
  const vaceMismatch = findVaceMismatch({ config, bits }, base.dit);
  if (vace && vaceMismatch) note(`The base's VACE blocks are left out, as ${vaceMismatch}.`);
  else if (vace) parts.vace = vace;
  if ([...tensors.keys()].some((tensor) => tensor.includes("vace_blocks.")))
    note(`The VACE blocks in ${name} are left out. Only its DiT is read.`);

  const { attentionRatio = DEFAULT_ATTENTION_RATIO, eraseMasked, ...card } = base.card;
  return { card: { ...card, ...(config.sparse && { attentionRatio }), ...(parts.vace && { eraseMasked }) }, parts };
}

function withTextEncoder(single: SingleFile, base: BaseModel, bits: Bits | undefined): Recipe {
  const config = inferTextConfig(single.tensors, single.name, base.text.config);
  const { dim, vocabulary } = base.text.config;
  if (config.dim !== dim) refuseBase(single, `is ${config.dim} wide`, base, `a DiT that reads text ${dim} wide`);
  if (config.vocabulary !== vocabulary)
    refuseBase(single, `knows ${config.vocabulary} tokens`, base, `a vocabulary of ${vocabulary}`);
  const network = { config, bits, weights: textWeights(config, bits) };
  const plan = planNetwork("text encoder", network, single.tensors, { ignored: NAMINGS.text.ignored });
  return { card: base.card, parts: { ...base.parts, text: plannedPart("text encoder", single, plan) } };
}

/** Refuses a file that does not fit the base. It reads no weights. */
export function singleFileRecipe(
  single: SingleFile,
  base: BaseModel,
  options: SingleFileOptions,
  note: (message: string) => void,
): Recipe {
  const { kind, name, leftOut } = single;
  const bits = QUANTIZATIONS[options.quantize ?? (base[kind].bits ? "int8" : "none")][kind];
  const { card, parts } = kind === "dit" ? withDit(single, base, bits, note) : withTextEncoder(single, base, bits);
  for (const what of leftOut) note(`${what} in ${name} is left out.`);
  return {
    card: {
      ...withSampling(card, options),
      title: name.replace(/(?<=.)\.[^.]*$/, ""),
      description: `Converted from ${name}, with the other parts of ${card.title}.`,
      credits: [{ source: name, licence: "See its model card" }, ...card.credits],
    },
    parts,
  };
}
