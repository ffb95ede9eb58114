/** The only importer of mp4-muxer, which is no longer maintained and may have to be replaced. */
import { ArrayBufferTarget, Muxer } from "mp4-muxer";
import { TabreelError } from "../core/errors";
import type { Picture, Size } from "../core/tensor";
import { BT709, toI420 } from "./yuv";

export interface VideoFormat {
  codec: "avc" | "vp9";
  config: VideoEncoderConfig & { framerate: number };
}

/** Generous, as clips are short and often encoded again. Small frames need more for each pixel. */
const BITS_PER_PIXEL = 0.6;
const LEAST_BITRATE = 1_500_000;
const SECONDS_BETWEEN_KEY_FRAMES = 2;

/** H.264 levels 3.1, 4.2 and 5.2, by the macroblocks that a frame may have. */
function h264Level({ width, height }: Size): string {
  const macroblocks = Math.ceil(width / 16) * Math.ceil(height / 16);
  if (macroblocks <= 3600) return "1f";
  return macroblocks <= 8704 ? "2a" : "34";
}

/** H.264 where the browser can write it. Constrained Baseline plays everywhere, and has no B-frames to reorder. */
export async function chooseVideoFormat({ width, height }: Size, fps: number): Promise<VideoFormat> {
  const bitrate = Math.round(Math.max(LEAST_BITRATE, BITS_PER_PIXEL * width * height * fps));
  const shared = { width, height, framerate: fps, bitrate };
  const candidates: VideoFormat[] = [
    { codec: "avc", config: { ...shared, codec: `avc1.42e0${h264Level({ width, height })}` } },
    { codec: "vp9", config: { ...shared, codec: "vp09.00.41.08" } },
  ];
  for (const candidate of "VideoEncoder" in globalThis ? candidates : []) {
    if ((await VideoEncoder.isConfigSupported(candidate.config)).supported) return candidate;
  }
  throw new TabreelError("unsupported", `this browser cannot encode ${width}×${height} video as H.264 or VP9.`);
}

export async function encodeMp4(pictures: AsyncIterable<Picture>, { codec, config }: VideoFormat): Promise<Blob> {
  const { width, height, framerate } = config;
  const target = new ArrayBufferTarget();
  const muxer = new Muxer({ target, video: { codec, width, height, frameRate: framerate }, fastStart: "in-memory" });
  let failure: DOMException | undefined;
  const encoder = new VideoEncoder({
    output(chunk, { decoderConfig } = {}) {
      muxer.addVideoChunk(chunk, decoderConfig && { decoderConfig: { ...decoderConfig, colorSpace: BT709 } });
    },
    error: (error) => (failure = error),
  });
  encoder.configure(config);

  const duration = 1e6 / framerate;
  const layout = { format: "I420", codedWidth: width, codedHeight: height, colorSpace: BT709, duration } as const;
  let index = 0;
  for await (const picture of pictures) {
    if (failure) throw failure;
    const frame = new VideoFrame(toI420(picture), { ...layout, timestamp: Math.round(index * duration) });
    encoder.encode(frame, { keyFrame: index++ % (SECONDS_BETWEEN_KEY_FRAMES * framerate) === 0 });
    frame.close();
  }
  await encoder.flush();
  encoder.close();
  muxer.finalize();
  return new Blob([target.buffer], { type: "video/mp4" });
}
