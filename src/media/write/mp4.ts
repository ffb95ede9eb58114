/** The only importer of mp4-muxer, which is no longer maintained and may have to be replaced. */
import { Muxer, StreamTarget } from "mp4-muxer";
import { TabreelError } from "../../core/errors";
import type { Notice } from "../../core/events";
import { memoryTempFile, type TempFile } from "../../core/temp-file";
import type { Bytes, Picture, Size } from "../../core/tensor";
import type { Planes } from "../transform/planes";
import { BT709, toI420 } from "../yuv";
import { canEncode, encodeFrames, type EncoderConfig } from "./video-encoder";

export interface VideoFormat {
  codec: "avc" | "vp9";
  config: EncoderConfig;
}

export const VP9_NOTICE: Notice = {
  code: "codec",
  message: "This browser cannot write H.264, so the MP4 holds VP9, which some players cannot open.",
};

/** Generous, as clips are short and often encoded again. Small frames need more for each pixel. */
const BITS_PER_PIXEL = 0.6;
const MIN_BITRATE = 1_500_000;

/** H.264 levels 3.1, 4.2 and 5.2, by the macroblocks that a frame and a second may have. */
function h264Level({ width, height }: Size, fps: number): string {
  const macroblocks = Math.ceil(width / 16) * Math.ceil(height / 16);
  if (macroblocks <= 3600 && macroblocks * fps <= 108_000) return "1f";
  return macroblocks <= 8704 ? "2a" : "34";
}

/** H.264 where the browser can write it. Constrained Baseline plays everywhere, and has no B-frames to reorder. */
export async function chooseVideoFormat({ width, height }: Size, fps: number): Promise<VideoFormat> {
  const bitrate = Math.round(Math.max(MIN_BITRATE, BITS_PER_PIXEL * width * height * fps));
  const shared = { width, height, framerate: fps, bitrate };
  const candidates: VideoFormat[] = [
    { codec: "avc", config: { ...shared, codec: `avc1.42e0${h264Level({ width, height }, fps)}` } },
    { codec: "vp9", config: { ...shared, codec: "vp09.00.41.08" } },
  ];
  for (const candidate of candidates) if (await canEncode(candidate.config)) return candidate;
  throw new TabreelError("unsupported", `this browser cannot encode ${width}×${height} video as H.264 or VP9.`);
}

/** Given the number of frames, it reserves room for the index at the front, and holds no frame once it is written. */
export async function encodeMp4(
  pictures: AsyncIterable<Picture | Planes>,
  { codec, config }: VideoFormat,
  streamed?: { frames: number; tempFile: TempFile },
): Promise<Blob> {
  const { width, height, framerate } = config;
  const tempFile = streamed?.tempFile ?? (await memoryTempFile());
  const muxer = new Muxer({
    target: new StreamTarget({ onData: (bytes, position) => tempFile.write(position, bytes as Bytes) }),
    video: { codec, width, height, frameRate: framerate },
    fastStart: streamed ? { expectedVideoChunks: streamed.frames } : "in-memory",
  });
  async function* frames(): AsyncGenerator<Bytes, void> {
    for await (const picture of pictures) yield "i420" in picture ? picture.i420 : toI420(picture);
  }
  const duration = 1e6 / framerate;
  await encodeFrames(frames(), config, ({ data, type, index, decoderConfig }) =>
    muxer.addVideoChunkRaw(data, type, Math.round(index * duration), duration, decoderConfig && { decoderConfig }),
  );
  muxer.finalize();
  return new Blob([await tempFile.finish()], { type: "video/mp4" });
}

/** Times are in seconds. */
export interface Packet {
  data: Uint8Array;
  type: "key" | "delta";
  timestamp: number;
  duration: number;
}

interface EncodedTrack<Config> {
  config: Config;
  count: number;
  packets: AsyncGenerator<Packet, void> | ArrayIterator<Packet>;
}

export type SoundTrack = EncodedTrack<AudioDecoderConfig> & { codec: "aac" | "opus" };

/** Writes tracks that are encoded already, interleaved by time. */
export async function muxPackets(
  video: EncodedTrack<VideoDecoderConfig> & { fps: number },
  sound: SoundTrack | undefined,
  tempFile: TempFile,
  fragmented = false,
): Promise<Blob> {
  const { codec, codedWidth: width = 0, codedHeight: height = 0 } = video.config;
  const muxer = new Muxer({
    target: new StreamTarget({ onData: (bytes, position) => tempFile.write(position, bytes as Bytes) }),
    video: { codec: codec.startsWith("avc") ? "avc" : "vp9", width, height, frameRate: video.fps },
    ...(sound && { audio: { ...sound.config, codec: sound.codec } }),
    fastStart: fragmented ? "fragmented" : { expectedVideoChunks: video.count, expectedAudioChunks: sound?.count ?? 0 },
    firstTimestampBehavior: fragmented ? "cross-track-offset" : "strict",
  });
  const videoMeta = { decoderConfig: { ...video.config, colorSpace: BT709 } };
  const soundMeta = sound && { decoderConfig: sound.config };
  const next = async (track: EncodedTrack<unknown> | undefined): Promise<Packet | undefined> =>
    (await track?.packets.next())?.value ?? undefined;
  let [picture, samples] = [await next(video), await next(sound)];
  while (picture ?? samples) {
    if (picture && picture.timestamp <= (samples?.timestamp ?? Infinity)) {
      muxer.addVideoChunkRaw(picture.data, picture.type, 1e6 * picture.timestamp, 1e6 * picture.duration, videoMeta);
      picture = await next(video);
    } else if (samples) {
      muxer.addAudioChunkRaw(samples.data, samples.type, 1e6 * samples.timestamp, 1e6 * samples.duration, soundMeta);
      samples = await next(sound);
    }
  }
  muxer.finalize();
  return new Blob([await tempFile.finish()], { type: "video/mp4" });
}
