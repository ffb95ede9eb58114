/**
 * Wan 2.2's VAE. It is Wan 2.1's over patches of 2×2 pixels, with a shortcut without weights around each level.
 * A layer hands on one tensor, so within a level the shortcut travels on the channels after the level's own.
 */
import { range } from "../../core/tensor";
import { concat, type Value } from "../../engine/graph/graph";
import type { Params } from "../../engine/graph/params";
import { conv2d, pixelShuffle, pixelUnshuffle, upsample } from "../../engine/nn/conv";
import type { FullDecoderConfig, FullEncoderConfig } from "../configs";
import type { DecoderDefinition, LayerDefinition } from "../vae/frame-decoder";
import type { EncoderDefinition } from "../vae/frame-encoder";
import {
  doubledInTime,
  downsampling,
  FIRST_ENTRY,
  fullDecoder,
  fullEncoder,
  head,
  residualBlock,
} from "../vae/wan-vae";

/** The pixels in a patch. */
const AREA = 4;

function ownAndShortcut(x: Value, width: number): [Value, Value] {
  return [x.slice(3, 0, width), x.slice(3, width, x.width)];
}

/** Each output channel is the input's channel at `sourceOf` it. */
function withChannels(x: Value, count: number, sourceOf: (channel: number) => number): Value {
  return x.gather(3, x.graph.integers(range(count).map(sourceOf)));
}

/** Upstream orders a patch of pixels by columns, and `pixelShuffle` by rows. */
function transposedPatches(x: Value): Value {
  return withChannels(x, x.width, (channel) => channel + [0, 1, -1, 0][channel % AREA]);
}

/** A level's residual blocks. They add its input as the shortcut. */
function blocksWithShortcut(name: string, blocks: number, width: number): LayerDefinition[] {
  return range(blocks).map((block) => ({
    build(p, x) {
      const [own, shortcut] = block === 0 ? [x, x] : ownAndShortcut(x, width);
      return concat(3, [residualBlock(p.at(`${name}.resnets.${block}`), own, width), shortcut]);
    },
  }));
}

/** Upstream repeats each of a shortcut's channels, and deals them out over patches. Two new frames get the same. */
function enlargedShortcut(shortcut: Value, width: number): Value {
  const repeats = (AREA * width) / shortcut.width;
  return pixelShuffle(withChannels(shortcut, AREA * width, (channel) => Math.floor(channel / repeats)));
}

function decoderLevel({ widths, blocks, doublesTime }: FullDecoderConfig, level: number): LayerDefinition[] {
  const nameOf = (level: number): string => `decoder.up_blocks.${level}`;
  const width = widths[level];
  const enlarge: LayerDefinition = {
    build(p, x) {
      const [own, shortcut] = ownAndShortcut(x, widths[level - 1]);
      const enlarged = conv2d(p.at(`${nameOf(level - 1)}.upsampler.resample.1`), upsample(own), own.width);
      return enlarged.add(enlargedShortcut(shortcut, own.width));
    },
  };
  if (level === widths.length - 1) {
    const plain = range(blocks).map((block): LayerDefinition => ({
      build: (p, x) => residualBlock(p.at(`${nameOf(level)}.resnets.${block}`), x, width),
    }));
    return [enlarge, ...plain, { build: (p, x) => head(p, x, 3 * AREA) }];
  }
  const double: LayerDefinition = {
    build(p, x) {
      const [own, shortcut] = ownAndShortcut(x, width);
      return doubledInTime(p.at(`${nameOf(level)}.upsampler`), own).map((frame) => concat(3, [frame, shortcut]));
    },
    skipsFirstFrame: true,
  };
  return [
    level === 0 ? FIRST_ENTRY : enlarge,
    ...blocksWithShortcut(nameOf(level), blocks, width),
    ...(doublesTime[level] ? [double] : []),
  ];
}

export function wan22Decoder(config: FullDecoderConfig): DecoderDefinition {
  const { levels, ...rest } = fullDecoder(config, decoderLevel);
  const unfold: LayerDefinition = { build: (_, x) => pixelShuffle(transposedPatches(x)) };
  return { ...rest, levels: [...levels, { layers: [unfold], zoom: 2, reach: 0 }] };
}

/** The means of as many neighbouring channels as leave `width`. */
function channelMeans(x: Value, width: number): Value {
  const count = x.width / width;
  const total = x
    .reshape(-1, count)
    .split(1, count)
    .reduce((sum, part) => sum.add(part));
  return total.mul(1 / count).reshape(...x.shape.with(3, width));
}

/** Puts each channel's patch from the frame before in front of its own. */
function withEarlierPatches(patches: Value): Value {
  const both = [patches.previous(), patches].map((frame) => frame.reshape(-1, AREA));
  return concat(1, both).reshape(...patches.shape.with(3, 2 * patches.width));
}

function encoderLevel({ widths, blocks, halvesTime }: FullEncoderConfig, level: number): LayerDefinition[] {
  const [name, width] = [`encoder.down_blocks.${level}`, widths[level]];
  const shrinks = level < halvesTime.length;
  const shrink = downsampling(`${name}.downsampler`, halvesTime[level]);
  const build = (p: Params, x: Value): Value[] => {
    const [own, shortcut] = ownAndShortcut(x, width);
    if (!shrinks) return [own.add(channelMeans(shortcut, width))];
    const patches = pixelUnshuffle(shortcut);
    const means = channelMeans(halvesTime[level] ? withEarlierPatches(patches) : patches, width);
    return [shrink.build(p, own)].flat().map((frame) => frame.add(means));
  };
  return [...blocksWithShortcut(name, blocks, width), { ...shrink, build }];
}

export function wan22Encoder(config: FullEncoderConfig): EncoderDefinition {
  const { trunk, reach, ...rest } = fullEncoder(config, encoderLevel);
  const fold: LayerDefinition = { build: (_, x) => transposedPatches(pixelUnshuffle(x)) };
  return { ...rest, trunk: [fold, ...trunk], reach: 2 * reach };
}
