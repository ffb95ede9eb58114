/** Latents are [channels, frames, height, width], as upstream has them. */
import type { Tensor } from "../core/tensor";

/** One frame, as latents of their own. */
export function latentFrame({ shape: [channels, frames, height, width], data }: Tensor, index: number): Tensor {
  const area = height * width;
  const frame = new Float32Array(channels * area).map(
    (_, i) => data[(Math.floor(i / area) * frames + index) * area + (i % area)],
  );
  return { shape: [channels, 1, height, width], data: frame };
}

/** Turns one latent frame into the decoders' layout, [1, height, width, channels]. */
export function channelsLast({ shape: [channels, , height, width], data }: Tensor): Tensor {
  const area = height * width;
  return {
    shape: [1, height, width, channels],
    data: data.map((_, i) => data[(i % channels) * area + Math.floor(i / channels)]),
  };
}
