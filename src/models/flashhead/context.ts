/** FlashHead reads each latent frame's audio tokens in place of a text. */
import { required } from "../../core/errors";
import { range, sizeOf, sum, type Shape, type Tensor } from "../../core/tensor";
import type { Flops, KernelOptions } from "../../engine/device";
import { costOf, Pool, totalWork } from "../../engine/graph/cost";
import { MASK_BIAS } from "../../engine/nn/attention";
import { AUDIO_SAMPLE_RATE, AUDIO_WINDOW_SECONDS } from "../configs";
import type { ContextCost, ContextJob, CrossContext } from "../family";
import { adapterGraph } from "./audio-adapter";
import { audioGraphs } from "./wav2vec2";

/** wav2vec2 and the adapter take one window whole, so there is nothing to choose. */
function cost(kernels: KernelOptions, { manifest: { parts, fps }, segmentShape }: ContextJob): ContextCost {
  const audio = required(parts.audio, "the audio encoder");
  const adapter = required(parts.adapter, "the audio adapter");
  const samples = AUDIO_WINDOW_SECONDS * AUDIO_SAMPLE_RATE;
  const { stem, layer } = audioGraphs({ kernels }, audio.config, samples, AUDIO_WINDOW_SECONDS * fps);
  const tokens = adapterGraph({ kernels, bits: adapter.bits }, adapter.config, segmentShape[1]);
  const costs = [stem, layer, tokens].map(costOf);
  const times = [1, audio.config.layers, 1];
  const weightBytes = sum(costs.map(({ weightBytes }, index) => times[index] * weightBytes));
  return {
    part: audio,
    bytes: new Pool().serve(...costs.map(({ pool }) => pool)).bytes + weightBytes,
    largestBuffer: Math.max(...costs.map(({ largestBuffer }) => largestBuffer)),
    rows: segmentShape[1] * adapter.config.tokens,
    work: () => totalWork(...costs.map(({ work }, index): [number, Flops] => [times[index], work])),
  };
}

/** Each token attends to its own frame's share of the audio tokens, and to no others. */
function tokenBias(grid: Shape, rows: number): Tensor {
  const [tokens, share] = [sizeOf(grid), rows / grid[0]];
  const data = new Float32Array(tokens * rows).fill(MASK_BIAS);
  for (const token of range(tokens)) {
    const start = token * rows + share * Math.floor(token / sizeOf(grid.slice(1)));
    data.fill(0, start, start + share);
  }
  return { shape: [tokens, rows], data };
}

export const AUDIO_CONTEXT: CrossContext = {
  stage: "audio",
  perSegment: true,
  cost,
  validRows: ({ parts }, [, frames]) => frames * required(parts.adapter, "the audio adapter").config.tokens,
  rows: (_, [tokens]) => tokens.shape[0],
  embed: (_, { heads, headDim }, input) => input(heads * headDim),
  tokenBias,
};
