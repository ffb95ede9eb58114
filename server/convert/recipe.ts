/** A recipe says which files each part of a pack is made from, and how. */
import { readFile } from "node:fs/promises";
import type { DitConfig, FullDecoderConfig, LatentStatistics, TextConfig } from "../../src/core/configs";
import type { Contents, ModelCard, PartName } from "../../src/core/manifest";
import type { Bits } from "../../src/core/quantization";
import { parseJson } from "../../src/core/validate";
import type { WeightUse } from "../../src/graph/graph";
import { decoderWeights } from "../../src/models/decoders";
import { textWeights } from "../../src/models/umt5";
import { ditWeights } from "../../src/models/wan-dit";
import type { Reporter } from "../reporter";
import type { Checkpoint } from "./checkpoint";
import { DIT_DIALECT, FULL_DECODER_DIALECT, TEXT_DIALECT, TINY_DECODER_DIALECT, type Dialect } from "./dialects";
import { matchWeights } from "./match";
import { openCheckpoint } from "./open-checkpoint";
import type { SourceFile } from "./source";
import { inferTinyConfig } from "./upstream-configs";
import { BlobWriter, writeTensors } from "./write-part";

/** The text encoder is two thirds of a download, and bears 4 bits. In a DiT block they give a 7% error. */
export const QUANTIZATIONS = {
  none: { text: undefined, dit: undefined },
  int8: { text: 4, dit: 8 },
} as const;
export type Quantization = keyof typeof QUANTIZATIONS;

export type WrittenPart = Contents & { config?: unknown };

export interface PartRecipe {
  files: SourceFile[];
  /** All that the result depends on besides the files. */
  settings: unknown;
  write(paths: string[], pack: string, reporter: Reporter): Promise<WrittenPart>;
}

export interface Recipe {
  card: ModelCard;
  parts: Partial<Record<PartName, PartRecipe>>;
}

interface Network {
  config: unknown;
  bits?: Bits | undefined;
  weights: WeightUse[];
}

function networkPart(
  label: string,
  files: SourceFile[],
  dialect: Dialect,
  settings: unknown,
  describe: (checkpoint: Checkpoint) => Network,
): PartRecipe {
  return {
    files,
    settings,
    async write(paths, pack, reporter) {
      const checkpoint = await openCheckpoint(paths);
      const { weights, ...network } = describe(checkpoint);
      const matches = matchWeights(label, weights, checkpoint, dialect);
      return { ...network, ...(await writeTensors(pack, matches, `Converting the ${label}`, reporter)) };
    },
  };
}

export function tokenizerPart(file: SourceFile): PartRecipe {
  return {
    files: [file],
    settings: null,
    async write([path], pack) {
      const json = JSON.stringify(parseJson(await readFile(path, "utf8"), "invalid-checkpoint", file.name));
      const writer = new BlobWriter(pack);
      await writer.write(Buffer.from(json));
      return { blobs: await writer.finish(), tensors: {} };
    },
  };
}

export function textPart(files: SourceFile[], config: TextConfig, bits: Bits | undefined): PartRecipe {
  const network = { config, bits };
  return networkPart("text encoder", files, TEXT_DIALECT, network, () => ({
    ...network,
    weights: textWeights(config, bits),
  }));
}

export function ditPart(files: SourceFile[], config: DitConfig, bits: Bits | undefined): PartRecipe {
  const network = { config, bits };
  return networkPart("DiT", files, DIT_DIALECT, network, () => ({ ...network, weights: ditWeights(config, bits) }));
}

export function fullDecoderPart(files: SourceFile[], config: FullDecoderConfig): PartRecipe {
  return networkPart("full decoder", files, FULL_DECODER_DIALECT, config, () => ({
    config,
    weights: decoderWeights({ kind: "full", config }),
  }));
}

export function tinyDecoderPart(files: SourceFile[], statistics: LatentStatistics | undefined): PartRecipe {
  return networkPart("tiny decoder", files, TINY_DECODER_DIALECT, statistics, (checkpoint) => {
    const config = inferTinyConfig(checkpoint, statistics);
    return { config, weights: decoderWeights({ kind: "tiny", config }) };
  });
}
