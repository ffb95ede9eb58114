/** Latents are [channels, frames, height, width], as upstream has them. */
import { joinFloats, range, sum, type Floats, type Tensor } from "../core/tensor";

/** One frame, as latents of their own. */
export function latentFrame({ shape: [channels, frames, height, width], data }: Tensor, index: number): Tensor {
  const area = height * width;
  const frame = new Float32Array(channels * area).map(
    (_, i) => data[(Math.floor(i / area) * frames + index) * area + (i % area)],
  );
  return { shape: [channels, 1, height, width], data: frame };
}

function transposed(matrix: Floats, rows: number, columns: number): Floats {
  return matrix.map((_, i) => matrix[(i % rows) * columns + Math.floor(i / rows)]);
}

/** Turns one latent frame into the decoders' layout, [1, height, width, channels]. */
export function channelsLast({ shape: [channels, , height, width], data }: Tensor): Tensor {
  return { shape: [1, height, width, channels], data: transposed(data, channels, height * width) };
}

/** The inverse of `channelsLast`. */
export function channelsFirst({ shape: [, height, width, channels], data }: Tensor): Tensor {
  return { shape: [channels, 1, height, width], data: transposed(data, height * width, channels) };
}

export function joinInTime(clips: readonly Tensor[]): Tensor {
  const [channels] = clips[0].shape;
  const planes = range(channels).flatMap((channel) =>
    clips.map(({ data }) =>
      data.subarray((channel * data.length) / channels, ((channel + 1) * data.length) / channels),
    ),
  );
  return { shape: clips[0].shape.with(1, sum(clips.map(({ shape }) => shape[1]))), data: joinFloats(planes) };
}

export function joinChannels(clips: readonly Tensor[]): Tensor {
  const shape = clips[0].shape.with(0, sum(clips.map(({ shape }) => shape[0])));
  return { shape, data: joinFloats(clips.map(({ data }) => data)) };
}

export function withoutFirstFrames(latents: Tensor, count: number): Tensor {
  if (count === 0) return latents;
  return joinInTime(range(latents.shape[1] - count).map((index) => latentFrame(latents, count + index)));
}

/** A copy that starts with the first `count` frames of `opening`. */
export function startingWith(latents: Floats, { shape: [channels, frames], data }: Tensor, count = frames): Floats {
  const [copy, length] = [latents.slice(), data.length / channels];
  for (const channel of range(channels)) {
    const start = channel * length;
    copy.set(data.subarray(start, start + (count * length) / frames), (channel * latents.length) / channels);
  }
  return copy;
}
