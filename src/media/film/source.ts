/** A shot's clip as an export reads it. */
import { EncodedPacketSink, VideoSampleSink, type VideoSample } from "mediabunny";
import { logError } from "../../core/debug-log";
import { range, roundUp, type Picture } from "../../core/tensor";
import { readPictures } from "../read";
import { openInput, originOf } from "../read/clip";
import { edgePadded, flattened } from "../transform/framing";
import { layoutOf, type Planes } from "../transform/planes";
import { BT709, fromYuv, toI420 } from "../yuv";
import type { PlannedShot } from "./plan";

/** When each of the clip's frames starts, in seconds and in order, at least over the stretch that the shot keeps. */
export async function frameTimes({ file, facts, start, seconds }: PlannedShot): Promise<number[]> {
  if (facts.kind !== "clip") return [0];
  const input = openInput(file);
  try {
    const track = (await input.canRead()) && (await input.getPrimaryVideoTrack());
    if (!track) return range(Math.ceil((start + seconds) * facts.fps)).map((frame) => frame / facts.fps);
    const origin = await originOf(input);
    const sink = new EncodedPacketSink(track);
    const options = { metadataOnly: true };
    const first = await sink.getKeyPacket(origin + start, options);
    const times: number[] = [];
    let keysPastTheEnd = 0;
    for await (const { timestamp, type } of sink.packets(first ?? undefined, undefined, options)) {
      // Frames that are stored after a key frame can be shown before it.
      if (type === "key" && timestamp - origin > start + seconds && ++keysPastTheEnd === 2) break;
      times.push(timestamp - origin);
    }
    return times.sort((a, b) => a - b);
  } finally {
    input.dispose();
  }
}

/** An odd side repeats its last pixels. */
export function toPlanes(picture: Picture): Planes {
  const size = { width: roundUp(picture.width, 2), height: roundUp(picture.height, 2) };
  return { ...size, i420: toI420(edgePadded(picture, size)) };
}

export function toRgb(planes: Planes): Picture {
  const layout = layoutOf(planes).map(({ offset, step }) => ({ offset, stride: planes.width / step }));
  return fromYuv("I420", planes.i420, layout, planes, BT709);
}

export async function* shotPictures({ file }: PlannedShot, at: readonly number[]): AsyncGenerator<Picture, void> {
  for await (const picture of readPictures([file], at)) yield flattened(picture);
}

/** Nothing, if the frame would need more than copying. */
async function copyPlanes(sample: VideoSample): Promise<Planes | undefined> {
  const { format, rotation, flip } = sample;
  const { width, height } = sample.visibleRect;
  if ((format !== "I420" && format !== "NV12") || rotation !== 0 || flip || width % 2 || height % 2) return undefined;
  const area = width * height;
  const i420 = new Uint8Array(1.5 * area);
  await sample.copyTo(i420);
  // NV12 has its blue and red samples in pairs.
  const pairs = format === "NV12" ? i420.slice(area) : [];
  for (let at = 0; at < pairs.length; at++) i420[area + (at & 1) * (area / 4) + (at >> 1)] = pairs[at];
  return { width, height, i420 };
}

/** Gives frames for as long as the decoder has them in the export's own colours, as it does for every clip of ours. */
async function* copiedPlanes(file: Blob, at: readonly number[]): AsyncGenerator<Planes, void> {
  const input = openInput(file);
  try {
    const track = (await input.canRead()) && (await input.getPrimaryVideoTrack());
    if (!track) return;
    const { matrix, primaries, transfer, fullRange } = await track.getColorSpace();
    if (matrix !== "bt709" || fullRange || [primaries, transfer].some((tag) => (tag ?? "bt709") !== "bt709")) return;
    const origin = await originOf(input);
    for await (const sample of new VideoSampleSink(track).samplesAtTimestamps(at.map((time) => origin + time))) {
      const planes = sample && (await copyPlanes(sample).finally(() => sample.close()));
      if (!planes) return;
      yield planes;
    }
  } catch (error) {
    // The general reader takes over, and says what is wrong with the file.
    logError("A clip's planes were not copied", error);
  } finally {
    input.dispose();
  }
}

/** The frames on show at these times. */
export async function* shotPlanes(shot: PlannedShot, at: readonly number[]): AsyncGenerator<Planes, void> {
  let done = 0;
  for await (const planes of copiedPlanes(shot.file, at)) {
    done++;
    yield planes;
  }
  if (done < at.length) for await (const picture of shotPictures(shot, at.slice(done))) yield toPlanes(picture);
}
