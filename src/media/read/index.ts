/** Users' media of any kind. The kind is told from the contents, never from a name. */
import { fingerprint, readBytes, sha256 } from "../../core/bytes";
import { clamp, type Picture } from "../../core/tensor";
import type { Media, MediaFacts, Recording } from "../../request/inputs";
import type { PictureOptions } from "../transform/segment-inputs";
import { animationFacts, animationPictures, openAnimation } from "./animation";
import { clipFacts, clipPictures } from "./clip";
import { refuse } from "./errors";
import { framesOfFolder, framesOfZip, isZip, type FrameFile } from "./frames";
import { pictureHeader, pictureSize, readPictureFile } from "./picture";
import { soundFacts } from "./sound";

const HASHED_BYTES = 2 ** 24;
/** Raise it when a file comes to be read differently. It is in each digest, so no cached result of one is used. */
const READER_REVISION = 2;

async function isOnePicture(files: readonly Blob[]): Promise<boolean> {
  return files.length === 1 && (await pictureHeader(files[0])) !== undefined;
}

/** Nothing, if the files are one clip. */
async function framesOf(files: readonly Blob[]): Promise<FrameFile[] | undefined> {
  const [file] = files;
  if (files.length > 1) return framesOfFolder(files);
  if (file.size === 0) refuse(file, "is empty");
  if (await isZip(file)) return framesOfZip(file);
  return (await pictureHeader(file)) && [{ path: "", open: () => Promise.resolve(file) }];
}

/**
 * `at` is in seconds for a clip or an animated picture, and otherwise holds indices. Past the end, the last frame
 * stays.
 */
export async function* readPictures(
  files: readonly Blob[],
  at: readonly number[],
  options: PictureOptions = {},
): AsyncGenerator<Picture, void> {
  // Every browser can decode an animation's first frame.
  const animation =
    at.some((time) => time > 0) && (await isOnePicture(files)) && (await openAnimation(files[0], options));
  if (animation) return yield* animationPictures(animation, at);
  const frames = await framesOf(files);
  if (!frames) return yield* clipPictures(files[0], at);
  let last: { index: number; picture: Picture } | undefined;
  for (const index of at.map((wanted) => clamp(wanted, 0, frames.length - 1))) {
    if (last?.index !== index) last = { index, picture: await readPictureFile(await frames[index].open(), options) };
    yield last.picture;
  }
}

/** Refuses what cannot be read, having decoded one frame of it. */
export async function factsOf(files: readonly Blob[], onlyPicture = false): Promise<MediaFacts> {
  const animation = !onlyPicture && (await isOnePicture(files)) && (await openAnimation(files[0]));
  if (animation) return animationFacts(animation);
  const frames = onlyPicture ? [{ open: () => Promise.resolve(files[0]) }] : await framesOf(files);
  if (frames) return { kind: "frames", frames: frames.length, ...(await pictureSize(await frames[0].open())) };
  const facts = await clipFacts(files[0]);
  const pictures = clipPictures(files[0], [0]);
  await pictures.next().finally(() => pictures.return());
  return facts;
}

async function digestOf(files: readonly Blob[]): Promise<string> {
  const pieces: string[] = [];
  for (const file of files) {
    // A folder's names decide its order.
    if (files.length > 1 && file instanceof File) pieces.push(file.name);
    for (let start = 0; start < file.size; start += HASHED_BYTES) {
      pieces.push(await sha256(await readBytes(file.slice(start, start + HASHED_BYTES))));
    }
  }
  return fingerprint([READER_REVISION, pieces]);
}

export async function inspect(files: readonly Blob[], onlyPicture: boolean): Promise<Omit<Media, "files">> {
  return { facts: await factsOf(files, onlyPicture), digest: await digestOf(files) };
}

export async function inspectSound(file: Blob): Promise<Omit<Recording, "file">> {
  return { ...(await soundFacts(file)), digest: await digestOf([file]) };
}
