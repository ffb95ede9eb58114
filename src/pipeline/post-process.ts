/** What happens to frames between the decoder and the file. Each step takes a stream and gives one. */
import { required } from "../core/errors";
import type { Floats, Picture, Size, Tensor } from "../core/tensor";
import { correctionsFor, tonesOf, type Tone } from "../media/transform/colour";
import { feathered } from "../media/transform/masks";
import { knownFrames, toGenerate, type ReadPictures, type SegmentInputs } from "../media/transform/segment-inputs";
import { momentsBefore, type Rates } from "../media/transform/timing";
import { matcherFor } from "../models/flashhead/colour-match";
import { unpadded, type Interpolator } from "../models/rife/run";
import { toPicture } from "../models/vae/decoder";
import type { PostProcessing } from "./stages";

type Stream<T> = AsyncIterable<T>;

/** Leaves out the frames that redraw the `opening`, and uses the last of them to correct the rest. */
export async function* joinColours(
  frames: Stream<Tensor>,
  opening: readonly Picture[],
  { scene: { size, frames: count }, colour }: PostProcessing,
): AsyncGenerator<Picture, void> {
  const given = opening.length > 0 && colour !== "free" ? tonesOf(opening[opening.length - 1]) : undefined;
  let redrawn: Tone[] | undefined;
  let index = -opening.length;
  for await (const frame of frames) {
    if (++index < 0) continue;
    const picture = toPicture(frame, size);
    if (index === 0) {
      redrawn = tonesOf(picture);
    } else if (given && redrawn) {
      const pull = colour === "held" ? index / (count - opening.length) : 0;
      yield toPicture(frame, size, correctionsFor(tonesOf(picture), given, redrawn, pull));
    } else {
      yield picture;
    }
  }
}

function rgbOf({ pixels }: Picture): Floats {
  return new Float32Array((3 * pixels.length) / 4).map((_, i) => pixels[4 * Math.floor(i / 3) + (i % 3)] / 255);
}

/** Leaves out the first `skipped` frames, and gives the rest the portrait's colours. */
export async function* matchPortrait(
  frames: Stream<Tensor>,
  portrait: Picture,
  skipped: number,
): AsyncGenerator<Picture, void> {
  const match = matcherFor(rgbOf(portrait));
  let index = 0;
  for await (const { shape, data } of frames) {
    if (index++ >= skipped) yield toPicture({ shape, data: match(data) }, portrait);
  }
}

/** Puts the source's own pixels back outside the feathered mask. `pictures` lacks the scene's opening. */
export async function* restoreUnmasked(
  pictures: Stream<Picture>,
  scene: SegmentInputs,
  feather: number,
  read: ReadPictures,
): AsyncGenerator<Picture, void> {
  const known = knownFrames(scene, read);
  for (let skipped = 0; skipped < (scene.opening?.files.length ?? 0); skipped++) await known.next();
  for await (const picture of pictures) {
    const source = required((await known.next()).value ?? undefined, "a frame of the source");
    const shares = feathered(toGenerate(source), feather);
    const pixels = picture.pixels.map((value, at) =>
      at % 4 === 3 ? 255 : source.pixels[at] + shares[at >> 2] * (value - source.pixels[at]),
    );
    yield { ...picture, pixels };
  }
  await known.return();
}

/** Keeps the last `count` pictures in `tail`. */
export async function* keepTail(
  pictures: Stream<Picture>,
  tail: Picture[],
  count: number,
): AsyncGenerator<Picture, void> {
  for await (const picture of pictures) {
    tail.push(picture);
    tail.splice(0, tail.length - count);
    yield picture;
  }
}

/** `first` is the place of the first picture in the whole clip, and `before` is the picture before that. */
export async function* resampleFrames(
  pictures: Stream<Picture>,
  { rates, first, before }: { rates: Rates; first: number; before: Picture | undefined },
  interpolatorFor: (size: Size) => Promise<Interpolator>,
): AsyncGenerator<Picture, void> {
  let index = first;
  for await (const picture of pictures) {
    for (const moment of momentsBefore(rates, index++)) {
      if (moment === 1 || !before) yield picture;
      else yield unpadded(await (await interpolatorFor(picture)).between(before, picture, moment), picture);
    }
    before = picture;
  }
}
