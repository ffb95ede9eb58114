/** The decoder of Wan's causal VAE, under Diffusers' weight names. */
import type { FullDecoderConfig } from "../core/configs";
import { range, type Shape } from "../core/tensor";
import type { Target, Value } from "../graph/graph";
import type { Params } from "../graph/params";
import { silu } from "../nn/activations";
import { attention } from "../nn/attention";
import { causalConv3d, conv2d, upsample } from "../nn/conv";
import { rmsNorm } from "../nn/norm";
import { banded, denormalize, type FrameDecoder, type LayerDefinition, type Level } from "./frame-decoder";

const POINTWISE = { kernel: 1 };

function norm(p: Params, x: Value): Value {
  return rmsNorm(x, p.tensor("gamma", [x.width]), 1e-12);
}

function residualBlock(p: Params, x: Value, outputs: number): Value {
  const hidden = causalConv3d(p.at("conv1"), silu(norm(p.at("norm1"), x)), outputs);
  const update = causalConv3d(p.at("conv2"), silu(norm(p.at("norm2"), hidden)), outputs);
  return update.add(x.width === outputs ? x : conv2d(p.at("conv_shortcut"), x, outputs, POINTWISE));
}

/** One head, over the pixels of one frame. */
function attentionBlock(p: Params, x: Value): Value {
  const joined = conv2d(p.at("to_qkv"), norm(p.at("norm"), x), 3 * x.width, POINTWISE);
  const [q, k, v] = joined.reshape(-1, joined.width).split(1, 3);
  return x.add(conv2d(p.at("proj"), attention(q, k, v, { heads: 1 }).reshape(...x.shape), x.width, POINTWISE));
}

function stem(p: Params, config: FullDecoderConfig, x: Value): Value {
  x = conv2d(p.at("post_quant_conv"), denormalize(x, config.statistics), config.channels, POINTWISE);
  x = causalConv3d(p.at("decoder.conv_in"), x, config.widths[0]);
  return residualBlock(p.at("decoder.mid_block.resnets.0"), x, x.width);
}

function head(p: Params, x: Value): Value {
  const signed = causalConv3d(p.at("decoder.conv_out"), silu(norm(p.at("decoder.norm_out"), x)), 3);
  return signed.mul(0.5).add(0.5);
}

/** Upstream ends a level with its upsampling. Here that starts the next one, so that each has one resolution. */
function level({ widths, blocks, doublesTime }: FullDecoderConfig, index: number): Level {
  const at = (p: Params, name: string, level = index): Params => p.at(`decoder.up_blocks.${level}.${name}`);
  const entry: LayerDefinition = {
    build: (p, x) =>
      index === 0
        ? residualBlock(p.at("decoder.mid_block.resnets.1"), x, x.width)
        : conv2d(at(p, "upsamplers.0.resample.1", index - 1), upsample(x), Math.floor(x.width / 2)),
  };
  const layers = range(blocks).map((block): LayerDefinition => ({
    build: (p, x) => residualBlock(at(p, `resnets.${block}`), x, widths[index]),
  }));
  if (doublesTime[index]) {
    layers.push({
      build: (p, x) => causalConv3d(at(p, "upsamplers.0.time_conv"), x, 2 * x.width, POINTWISE).split(3, 2),
      skipsFirstFrame: true,
    });
  }
  if (index === widths.length - 1) layers.push({ build: head });
  // A block has two 3×3 convolutions. So has the first level's entry, and the last level's entry with the head.
  const zoom = index === 0 ? 1 : 2;
  return { layers: [entry, ...layers], zoom, reach: (2 * blocks + 2) / zoom };
}

export function fullDecoder(target: Target, config: FullDecoderConfig, latentFrame: Shape, bands = 1): FrameDecoder {
  const layers: LayerDefinition[] = [
    { build: (p, x) => stem(p, config, x) },
    { build: (p, x) => attentionBlock(p.at("decoder.mid_block.attentions.0"), x) },
  ];
  const levels: Level[] = [
    { layers, zoom: 1, reach: Infinity },
    ...config.widths.map((_, index) => level(config, index)),
  ];
  return { ...banded(target, latentFrame, levels, bands), warmUpFrames: 0 };
}
