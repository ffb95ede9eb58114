/** TAEHV, the tiny autoencoder. Its weights are named by each module's place in one long sequence. */
import { range } from "../../core/tensor";
import { concat, type Value } from "../../engine/graph/graph";
import type { Params } from "../../engine/graph/params";
import { relu, softClamp } from "../../engine/nn/activations";
import { conv2d, pixelShuffle, pixelUnshuffle, upsample } from "../../engine/nn/conv";
import { FRAMES_PER_LATENT, type TinyDecoderConfig, type TinyEncoderConfig } from "../configs";
import { denormalize, type DecoderDefinition, type LayerDefinition, type Level } from "./frame-decoder";
import { normalize, type EncoderDefinition } from "./frame-encoder";

/** How many frames each level makes of one. */
const GROWTH = [1, 2, 2];
/** How many frames each of the encoder's levels joins into one. */
const POOLING = [2, 2, 1];

function memoryBlock(p: Params, x: Value): Value {
  const first = relu(conv2d(p.at("conv.0"), concat(3, [x, x.previous()]), x.width));
  const second = relu(conv2d(p.at("conv.2"), first, x.width));
  return relu(conv2d(p.at("conv.4"), second, x.width).add(x));
}

export function tinyDecoder(config: TinyDecoderConfig): DecoderDefinition {
  const { widths, blocks, patch = 1 } = config;
  // Three modules come first. Each level then has its blocks, an upsampling, a growth in time and a convolution.
  const module = (p: Params, level: number, index: number): Params =>
    p.at(`decoder.${3 + level * (blocks + 3) + index}`);

  const stem: LayerDefinition = {
    build: (p, x) => relu(conv2d(p.at("decoder.1"), softClamp(denormalize(x, config.statistics), 3), widths[0])),
  };
  const enlarge = (level: number): LayerDefinition => ({
    build: (p, x) => conv2d(module(p, level - 1, blocks + 2), upsample(x), widths[level], { bias: false }),
  });
  const levels = GROWTH.map((growth, level): Level => {
    const body: LayerDefinition = {
      build(p, x) {
        for (const index of range(blocks)) x = memoryBlock(module(p, level, index), x);
        // Upstream upsamples first. A 1×1 convolution commutes with that, and here costs a quarter.
        const grow = module(p, level, blocks + 1).at("conv");
        return conv2d(grow, x, growth * x.width, { kernel: 1, bias: false }).split(3, growth);
      },
    };
    const zoom = level === 0 ? 1 : 2;
    return { layers: [level === 0 ? stem : enlarge(level), body], zoom, reach: Math.ceil((1 + 3 * blocks) / zoom) };
  });
  const head: LayerDefinition = { build: (p, x) => conv2d(module(p, GROWTH.length, 1), relu(x), 3 * patch ** 2) };
  levels.push({ layers: [enlarge(GROWTH.length), head], zoom: 2, reach: 1 });
  if (config.patch) levels.push({ layers: [{ build: (_, x) => pixelShuffle(x) }], zoom: 2, reach: 0 });
  return { levels, warmUpFrames: FRAMES_PER_LATENT - 1 };
}

export function tinyEncoder(config: TinyEncoderConfig): EncoderDefinition {
  const { widths, blocks, channels, statistics, causal, patch } = config;
  // Two modules come first. Each level then has a pooling in time, a strided convolution and its blocks.
  const module = (p: Params, level: number, index: number): Params =>
    p.at(`encoder.${2 + level * (blocks + 2) + index}`);

  const layers = POOLING.flatMap((pooled, level): LayerDefinition[] => [
    {
      build(p, x) {
        const frames = concat(3, pooled === 2 ? [x.previous(), x] : [x]);
        return conv2d(module(p, level, 0).at("conv"), frames, x.width, { kernel: 1, bias: false });
      },
      ...(pooled === 2 && { pick: (index) => (index % 2 ? 0 : undefined) }),
    },
    { build: (p, x) => conv2d(module(p, level, 1), x, widths[level + 1], { stride: 2, bias: false }) },
    {
      build: (p, x) => range(blocks).reduce((x, index) => memoryBlock(module(p, level, 2 + index), x), x),
    },
  ]);
  const stem: LayerDefinition = {
    build: (p, x) => relu(conv2d(p.at("encoder.0"), patch ? pixelUnshuffle(x) : x, widths[0])),
  };
  return {
    trunk: [stem, ...layers.slice(0, -1)],
    // The stem and the strided convolutions, then three convolutions a block at half and at quarter size.
    reach: (patch ?? 1) * (1 + (1 + 2 + 4) + 3 * blocks * (2 + 4)),
    tail: [
      ...layers.slice(-1),
      { build: (p, x) => normalize(conv2d(module(p, POOLING.length, 0), x, channels), statistics) },
    ],
    coolDownFrames: FRAMES_PER_LATENT - 1,
    ...(causal && { repeatsFirst: true }),
  };
}
