import type { Shape } from "../../core/tensor";
import type { Target, WeightUse } from "../../engine/graph/graph";
import { listingTarget } from "../../engine/graph/params";
import type { FullDecoderConfig, TinyDecoderConfig } from "../configs";
import { wan22Decoder } from "../wan22/vae";
import { bandedDecoder, type FrameDecoder } from "./frame-decoder";
import { tinyDecoder } from "./taehv";
import { fullDecoder } from "./wan-vae";

export type DecoderChoice = { kind: "tiny"; config: TinyDecoderConfig } | { kind: "full"; config: FullDecoderConfig };

export function buildDecoder(
  target: Target,
  { kind, config }: DecoderChoice,
  latentFrame: Shape,
  bands = 1,
): FrameDecoder {
  const definition = kind === "tiny" ? tinyDecoder(config) : (config.patch ? wan22Decoder : fullDecoder)(config);
  return bandedDecoder(target, definition, latentFrame, bands);
}

export function decoderWeights(choice: DecoderChoice): WeightUse[] {
  const { layers } = buildDecoder(listingTarget(undefined), choice, [1, 1, 1, choice.config.channels]);
  return layers.flatMap(({ graph }) => graph.weights);
}
