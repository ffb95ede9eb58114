/** Encodes what is known of a segment into the tensors that steer the DiT. */
import { mapSeries } from "../../core/async";
import type { OnProgress } from "../../core/progress";
import type { OpenTempFile, TempFile } from "../../core/temp-file";
import { range, sizeOf, type Bytes, type Picture, type Shape, type Size, type Tensor } from "../../core/tensor";
import { edgePadded } from "../../media/transform/framing";
import {
  KEPT,
  knownFrames,
  readPicture,
  REDRAWN,
  referenceFrame,
  type ReadPictures,
} from "../../media/transform/segment-inputs";
import { FRAMES_PER_LATENT, PIXELS_PER_LATENT } from "../configs";
import { joinChannels, joinInTime } from "../latents";
import { encodedSize } from "../vae/build-encoder";
import type { Encoder } from "../vae/encoder";
import type { Encoded, EncodeInput } from "./types";

/** VACE blanks pixels in [−1, 1], which makes them this in [0, 1]. */
const BLANK = 0.5;

/** Whether the encoder is shown a pixel, given its alpha in a known frame. */
type Shows = (alpha: number) => boolean;

/** Known frames at the networks' size. They wait in a temporary file, because each is read several times. */
class FrameStore {
  private count = 0;

  constructor(
    private readonly tempFile: TempFile,
    readonly size: Size,
  ) {}

  /** Puts the frame in the middle, where the decoder's output is cropped, and repeats its edges. Gives its index. */
  add(picture: Picture): number {
    const { pixels } = edgePadded(picture, this.size);
    this.tempFile.write(this.count * pixels.length, new Uint8Array(pixels.buffer, 0, pixels.length));
    return this.count++;
  }

  rows(frame: number, top = 0, rows = this.size.height): Bytes {
    const line = 4 * this.size.width;
    return this.tempFile.read(line * (frame * this.size.height + top), line * rows);
  }
}

function zeros(shape: Shape): Tensor {
  return { shape, data: new Float32Array(sizeOf(shape)) };
}

/** VACE's mask: each block of 8×8 pixels as 64 channels, from the frame nearest to the middle of its share of the clip. */
function foldedMask(store: FrameStore, clip: number[], [, frames, height, width]: Shape): Tensor {
  const mask = zeros([PIXELS_PER_LATENT ** 2, frames, height, width]);
  for (const frame of range(frames)) {
    const pixels = store.rows(clip[Math.floor(((frame + 0.5) * clip.length) / frames)]);
    for (let index = 0; 4 * index < pixels.length; index++) {
      const [y, x] = [Math.floor(index / store.size.width), index % store.size.width];
      const channel = (y % PIXELS_PER_LATENT) * PIXELS_PER_LATENT + (x % PIXELS_PER_LATENT);
      const row = (channel * frames + frame) * height + Math.floor(y / PIXELS_PER_LATENT);
      mask.data[row * width + Math.floor(x / PIXELS_PER_LATENT)] = pixels[4 * index + 3] === KEPT ? 0 : 1;
    }
  }
  return mask;
}

/** A picture-to-video model's mask: one for each known frame, with the first counted four times. */
function knownMask(store: FrameStore, clip: number[], [, frames, height, width]: Shape): Tensor {
  const mask = zeros([FRAMES_PER_LATENT, frames, height, width]);
  for (const plane of range(FRAMES_PER_LATENT * frames)) {
    const frame = FRAMES_PER_LATENT * ((plane % frames) - 1) + Math.floor(plane / frames) + 1;
    const isKnown = store.rows(clip[Math.max(0, frame)], 0, 1)[3] === KEPT;
    if (isKnown) mask.data.fill(1, plane * height * width, (plane + 1) * height * width);
  }
  return mask;
}

export async function encodeConditioning(
  encoder: Encoder,
  { encoder: part, scene, references, latentShape, kind, startsFromSource }: EncodeInput,
  { read, openTempFile }: { read: ReadPictures; openTempFile: OpenTempFile },
  onProgress: OnProgress,
): Promise<Encoded> {
  const tempFile = await openTempFile();
  const store = new FrameStore(tempFile, encodedSize(part, latentShape));
  const shape = latentShape.with(1, latentShape[1] - references.length);
  const clip: number[] = [];
  for await (const frame of knownFrames(scene, read)) clip.push(store.add(frame));
  while (clip.length < 1 + FRAMES_PER_LATENT * (shape[1] - 1)) clip.push(clip[clip.length - 1]);

  const passes = { control: 2, condition: 1, none: 0 }[kind] + Number(startsFromSource);
  const total = passes * encoder.reads(clip.length) + references.length * encoder.reads(1);
  let done = 0;
  const encode = (frames: number[], shows: Shows): Promise<Tensor> =>
    encoder.encode(
      frames.length,
      async (frame, top, rows) => {
        await onProgress("running", ++done, total);
        const pixels = store.rows(frames[frame], top, rows);
        return new Float32Array((3 * pixels.length) / 4).map((_, index) => {
          const at = 4 * Math.floor(index / 3);
          return shows(pixels[at + 3]) ? pixels[at + (index % 3)] / 255 : BLANK;
        });
      },
      openTempFile,
    );

  // Diffusers puts each in front of those before it.
  const shown = await mapSeries(references.toReversed(), async (media) =>
    encode([store.add(referenceFrame(await readPicture(media, read), scene.size))], () => true),
  );
  const encoded: Encoded = {};
  if (startsFromSource) encoded.source = joinInTime([...shown, await encode(clip, () => true)]);
  const kept = kind === "none" ? undefined : await encode(clip, (alpha) => alpha === KEPT);
  if (kept && kind === "condition") encoded.condition = joinChannels([knownMask(store, clip, shape), kept]);
  if (kept && kind === "control") {
    const redrawn = await encode(clip, (alpha) => alpha === REDRAWN);
    const own = joinChannels([kept, redrawn, foldedMask(store, clip, shape)]);
    const rest = zeros([own.shape[0] - shape[0], 1, ...shape.slice(2)]);
    encoded.control = joinInTime([...shown.map((latents) => joinChannels([latents, rest])), own]);
  }
  await tempFile.discard();
  return encoded;
}
