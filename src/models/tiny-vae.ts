/** The decoder of TAEHV, the tiny autoencoder. Its weights are named by each module's place in one long sequence. */
import { FRAMES_PER_LATENT, type TinyDecoderConfig } from "../core/configs";
import { range, type Shape } from "../core/tensor";
import { concat, type Target, type Value } from "../graph/graph";
import type { Params } from "../graph/params";
import { relu, softClamp } from "../nn/activations";
import { conv2d, upsample } from "../nn/conv";
import { banded, denormalize, type FrameDecoder, type LayerDefinition, type Level } from "./frame-decoder";

/** How many frames each level makes of one. */
const GROWTH = [1, 2, 2];

function memoryBlock(p: Params, x: Value): Value {
  const first = relu(conv2d(p.at("conv.0"), concat(3, [x, x.previous()]), x.width));
  const second = relu(conv2d(p.at("conv.2"), first, x.width));
  return relu(conv2d(p.at("conv.4"), second, x.width).add(x));
}

export function tinyDecoder(target: Target, config: TinyDecoderConfig, latentFrame: Shape, bands = 1): FrameDecoder {
  const { widths, blocks } = config;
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
  const head: LayerDefinition = { build: (p, x) => conv2d(module(p, GROWTH.length, 1), relu(x), 3) };
  levels.push({ layers: [enlarge(GROWTH.length), head], zoom: 2, reach: 1 });
  return { ...banded(target, latentFrame, levels, bands), warmUpFrames: FRAMES_PER_LATENT - 1 };
}
