/** WebCodecs' video encoder, without the faults that browsers give it. */
import { logged } from "../../core/debug-log";
import { TabreelError, toTabreelError } from "../../core/errors";
import type { Bytes } from "../../core/tensor";
import { BT709 } from "../yuv";

export type EncoderConfig = VideoEncoderConfig & { framerate: number };

export interface EncodedFrame {
  data: Uint8Array;
  type: "key" | "delta";
  /** Counted here, as some of Firefox's encoders stamp a frame with the time of the next (bugzilla 2082890). */
  index: number;
  decoderConfig: VideoDecoderConfig | undefined;
}

const SECONDS_BETWEEN_KEY_FRAMES = 2;
/** The encoder has a thread of its own. The decoder runs ahead of it by at most this many frames. */
const MAX_QUEUED_FRAMES = 4;

/**
 * Some of Firefox's encoders write the first byte of the SPS and of the PPS twice (bugzilla 2082867). In a sound SPS
 * the second byte is the profile, which never equals the first.
 */
function withoutDoubledBytes(record: Uint8Array): Uint8Array {
  // Five bytes of header, and then for the SPS and the PPS: a count, a 16-bit length, and the set.
  const setAt = (at: number): Uint8Array => record.subarray(at + 3, at + 3 + 256 * record[at + 1] + record[at + 2]);
  const sps = setAt(5);
  if ((record[5] & 0x1f) !== 1 || sps[0] !== sps[1]) return record;
  const pps = setAt(8 + sps.length);
  const shortened = (set: Uint8Array): number[] => [(set.length - 1) >> 8, (set.length - 1) & 0xff, ...set.subarray(1)];
  // The header repeats the SPS's profile, constraints and level.
  return Uint8Array.of(1, ...sps.subarray(2, 5), record[4], record[5], ...shortened(sps), 1, ...shortened(pps));
}

/** Firefox marks VP9 as BT.601 whatever its frames were, and decoders trust a key frame over the container. */
export function markVp9AsBt709(keyFrame: Uint8Array): void {
  // In profile 0, the fifth byte starts with three bits of colour space and one of range.
  keyFrame[4] = 0b0100_0000 | (keyFrame[4] & 0b1111);
}

function repaired(config: VideoDecoderConfig): VideoDecoderConfig {
  const { codec, description } = config;
  if (!codec.startsWith("avc") || !description) return { ...config, colorSpace: BT709 };
  const record = ArrayBuffer.isView(description)
    ? new Uint8Array(description.buffer, description.byteOffset, description.byteLength)
    : new Uint8Array(description);
  return { ...config, colorSpace: BT709, description: withoutDoubledBytes(record) };
}

/**
 * Encodes limited-range BT.709 I420 frames, with a codec that keeps their order. It takes their buffers over, which saves
 * a copy. The same array twice in a row is a frame that repeats.
 */
export async function encodeFrames(
  frames: AsyncIterable<Bytes> | Iterable<Bytes>,
  config: EncoderConfig,
  onEncoded: (frame: EncodedFrame) => void,
): Promise<void> {
  const { width, height, framerate } = config;
  const duration = 1e6 / framerate;
  const layout = { format: "I420", codedWidth: width, codedHeight: height, colorSpace: BT709, duration } as const;
  let given = 0;
  let encoded = 0;
  let failure: Error | undefined;
  let encoder: VideoEncoder | undefined;
  let last: { i420: Bytes; frame: VideoFrame } | undefined;

  function output(chunk: EncodedVideoChunk, { decoderConfig }: EncodedVideoChunkMetadata = {}): void {
    try {
      const data = new Uint8Array(chunk.byteLength);
      chunk.copyTo(data);
      if (config.codec.startsWith("vp09") && chunk.type === "key") markVp9AsBt709(data);
      onEncoded({ data, type: chunk.type, index: encoded++, decoderConfig: decoderConfig && repaired(decoderConfig) });
    } catch (error) {
      failure ??= toTabreelError(error);
    }
  }

  /** Chromium closes a hidden tab's idle encoder. So none is opened before there is a frame, and another can follow. */
  function onError(error: DOMException): void {
    if (error.name === "QuotaExceededError" && encoded === given) encoder = undefined;
    else failure ??= error;
  }

  try {
    for await (const i420 of frames) {
      while (encoder && encoder.encodeQueueSize > MAX_QUEUED_FRAMES)
        await new Promise((resolve) => encoder?.addEventListener("dequeue", resolve, { once: true }));
      if (failure) throw failure;
      const keyFrame = !encoder || given % (SECONDS_BETWEEN_KEY_FRAMES * framerate) === 0;
      if (!encoder) {
        encoder = new VideoEncoder({ output, error: onError });
        encoder.configure(config);
      }
      const timestamp = Math.round(given++ * duration);
      const init = { ...layout, timestamp, transfer: [i420.buffer] };
      const frame = last?.i420 === i420 ? new VideoFrame(last.frame, { timestamp }) : new VideoFrame(i420, init);
      last?.frame.close();
      last = { i420, frame };
      encoder.encode(frame, { keyFrame });
    }
    if (!failure) await encoder?.flush();
    if (failure) throw failure;
  } finally {
    last?.frame.close();
    if (encoder?.state === "configured") encoder.close();
  }
  if (encoded !== given)
    throw new TabreelError("failed", `the browser's video encoder gave ${encoded} frames for ${given}.`);
}

/** The configurations, as JSON, that have encoded a frame. */
const proven = new Set<string>();

/** Firefox can claim a configuration and fail at its first frame, or fail only now and then. So a frame gets two tries. */
export async function canEncode(config: EncoderConfig): Promise<boolean> {
  const { codec, width, height } = config;
  const key = JSON.stringify(config);
  if (proven.has(key)) return true;
  if (!("VideoEncoder" in globalThis)) return false;
  // WebKitGTK 2.50 crashes if its first use of GStreamer is a question about an encoder.
  await VideoDecoder.isConfigSupported({ codec });
  if (!(await VideoEncoder.isConfigSupported(config)).supported) return false;
  const blank = (): Bytes => new Uint8Array(1.5 * width * height);
  const attempt = (): Promise<boolean | undefined> =>
    encodeFrames([blank()], config, () => undefined).then(() => true, logged(`Trying the encoder for ${codec}`));
  if ((await attempt()) ?? (await attempt())) proven.add(key);
  return proven.has(key);
}
