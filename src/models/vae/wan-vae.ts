/** Wan's causal VAE, under Diffusers' weight names. */
import { range } from "../../core/tensor";
import type { Value } from "../../engine/graph/graph";
import type { Params } from "../../engine/graph/params";
import { silu } from "../../engine/nn/activations";
import { attention } from "../../engine/nn/attention";
import { causalConv3d, conv2d, upsample } from "../../engine/nn/conv";
import { rmsNorm } from "../../engine/nn/norm";
import type { FullDecoderConfig, FullEncoderConfig } from "../configs";
import { denormalize, type DecoderDefinition, type LayerDefinition, type Level } from "./frame-decoder";
import { normalize, type EncoderDefinition } from "./frame-encoder";

const POINTWISE = { kernel: 1 };

function norm(p: Params, x: Value): Value {
  return rmsNorm(x, p.tensor("gamma", [x.width]), 1e-12);
}

export function residualBlock(p: Params, x: Value, outputs: number): Value {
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

export function head(p: Params, x: Value, colours = 3): Value {
  const signed = causalConv3d(p.at("decoder.conv_out"), silu(norm(p.at("decoder.norm_out"), x)), colours);
  return signed.mul(0.5).add(0.5);
}

export const FIRST_ENTRY: LayerDefinition = {
  build: (p, x) => residualBlock(p.at("decoder.mid_block.resnets.1"), x, x.width),
};

export function doubledInTime(p: Params, x: Value): Value[] {
  return causalConv3d(p.at("time_conv"), x, 2 * x.width, POINTWISE).split(3, 2);
}

/** Upstream ends a level with its upsampling. Here that starts the next one, so that each has one resolution. */
function decoderLevel({ widths, blocks, doublesTime }: FullDecoderConfig, index: number): LayerDefinition[] {
  const at = (p: Params, name: string, level = index): Params => p.at(`decoder.up_blocks.${level}.${name}`);
  const entry: LayerDefinition = {
    build: (p, x) => conv2d(at(p, "upsamplers.0.resample.1", index - 1), upsample(x), Math.floor(x.width / 2)),
  };
  const layers = range(blocks).map((block): LayerDefinition => ({
    build: (p, x) => residualBlock(at(p, `resnets.${block}`), x, widths[index]),
  }));
  if (doublesTime[index])
    layers.push({ build: (p, x) => doubledInTime(at(p, "upsamplers.0"), x), skipsFirstFrame: true });
  if (index === widths.length - 1) layers.push({ build: head });
  return [index === 0 ? FIRST_ENTRY : entry, ...layers];
}

/** The layers that see whole frames, and then a level for each width. */
export function fullDecoder(config: FullDecoderConfig, layersOf = decoderLevel): DecoderDefinition {
  const layers: LayerDefinition[] = [
    { build: (p, x) => stem(p, config, x) },
    { build: (p, x) => attentionBlock(p.at("decoder.mid_block.attentions.0"), x) },
  ];
  const levels = config.widths.map((_, index): Level => {
    // A block has two 3×3 convolutions. So has the first level's entry, and the last level's entry with the head.
    const zoom = index === 0 ? 1 : 2;
    return { layers: layersOf(config, index), zoom, reach: (2 * config.blocks + 2) / zoom };
  });
  return { levels: [{ layers, zoom: 1, reach: Infinity }, ...levels], warmUpFrames: 0 };
}

/** Upstream strides by two in time, and lets the first frame go round. That is every other result of a causal layer. */
export function downsampling(name: string, halvesTime: boolean): LayerDefinition {
  const shrink = (p: Params, x: Value): Value =>
    conv2d(p.at(`${name}.resample.1`), x, x.width, { stride: 2, padding: [0, 1] });
  if (!halvesTime) return { build: shrink };
  return {
    build(p, x) {
      const small = shrink(p, x);
      return [causalConv3d(p.at(`${name}.time_conv`), small, x.width, POINTWISE), small];
    },
    pick: (index) => (index === 0 ? 1 : index % 2 ? undefined : 0),
  };
}

/** Gives the mean of the latents. The other half of the channels is their variance. */
function encoderHead(p: Params, { channels, statistics }: FullEncoderConfig, x: Value): Value {
  x = causalConv3d(p.at("encoder.conv_out"), silu(norm(p.at("encoder.norm_out"), x)), 2 * channels);
  return normalize(conv2d(p.at("quant_conv"), x, x.width, POINTWISE).slice(3, 0, channels), statistics);
}

/** A level's blocks and, in all but the last, its downsampling. */
function encoderLevel({ widths, blocks, halvesTime }: FullEncoderConfig, level: number): LayerDefinition[] {
  const nameOf = (index: number): string => `encoder.down_blocks.${level * (blocks + 1) + index}`;
  const layers = range(blocks).map((index): LayerDefinition => ({
    build: (p, x) => residualBlock(p.at(nameOf(index)), x, widths[level]),
  }));
  return level < halvesTime.length ? [...layers, downsampling(nameOf(blocks), halvesTime[level])] : layers;
}

export function fullEncoder(config: FullEncoderConfig, layersOf = encoderLevel): EncoderDefinition {
  const { stemWidth, blocks, halvesTime } = config;
  return {
    trunk: [
      { build: (p, x) => causalConv3d(p.at("encoder.conv_in"), x.mul(2).add(-1), stemWidth) },
      ...halvesTime.flatMap((_, level) => layersOf(config, level)),
    ],
    // The stem, then two convolutions a block and a downsampling that looks two rows ahead, at three sizes.
    reach: 1 + (2 * blocks + 2) * (1 + 2 + 4),
    tail: [
      ...layersOf(config, halvesTime.length),
      { build: (p, x) => residualBlock(p.at("encoder.mid_block.resnets.0"), x, x.width) },
      { build: (p, x) => attentionBlock(p.at("encoder.mid_block.attentions.0"), x) },
      { build: (p, x) => residualBlock(p.at("encoder.mid_block.resnets.1"), x, x.width) },
      { build: (p, x) => encoderHead(p, config, x) },
    ],
    coolDownFrames: 0,
  };
}
