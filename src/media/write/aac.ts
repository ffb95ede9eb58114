/** Encodes AAC, with the browser's own encoder or else with FFmpeg's, in WebAssembly. */
import { AdtsOutputFormat, AudioSample, AudioSampleSource, NullTarget, Output, Quality } from "mediabunny";
import { required } from "../../core/errors";
import { joinFloats, range, sumOfSquares, type Floats } from "../../core/tensor";
import { readAtRate, toInt16, type Pcm } from "../transform/pcm";
import { registerAacEncoder } from "./aac-encoder";
import { AAC, hasAacEncoder } from "./aac-format";
import type { Packet, SoundTrack } from "./mp4";

const { sampleRate, bitrate } = AAC;
const PACKET = 1024;
const PACKETS_A_READ = 48;
/** A packet overlaps its neighbours, so these many are encoded to either side of a stretch and thrown away. */
const MARGIN = 2;
/** That of FFmpeg's encoder, which is the one that a browser without an AAC decoder has. */
const USUAL_DELAY = PACKET;

interface Encoded {
  data: Uint8Array;
  config: AudioDecoderConfig;
}

/** Gives `count` packets or more, of the sound from the sample `first`. */
async function* encode(pcm: Pcm, first: number, count: number): AsyncGenerator<Encoded, void> {
  if (!(await hasAacEncoder())) await registerAacEncoder();
  const ready: Encoded[] = [];
  let config: AudioDecoderConfig | undefined;
  const source = new AudioSampleSource({
    codec: "aac",
    quality: new Quality({ bitrate }),
    fullCodecString: AAC.codec,
    onEncodedPacket({ data }, meta) {
      config ??= required(meta?.decoderConfig, "the sound's format");
      ready.push({ data, config });
    },
  });
  const output = new Output({ format: new AdtsOutputFormat(), target: new NullTarget() });
  output.addAudioTrack(source);
  await output.start();
  const layout = { format: "f32-planar", numberOfChannels: pcm.channels, sampleRate } as const;
  for (let done = 0; done < count; done += PACKETS_A_READ) {
    const length = PACKET * Math.min(PACKETS_A_READ, count - done);
    const data = joinFloats(await readAtRate(pcm, sampleRate, first + PACKET * done, length));
    const timestamp = (PACKET * done) / sampleRate;
    const sample = new AudioSample({ ...layout, data, timestamp });
    await source.add(sample).finally(() => sample.close());
    yield* ready.splice(0);
  }
  await output.finalize();
  yield* ready;
}

/** Each encoder puts its own amount of silence first. mp4-muxer cannot tell a player to skip it, so it is measured. */
async function measureDelay(): Promise<number> {
  const sweep = new Float32Array(2 * PACKET).map(
    (_, i) => 0.5 * Math.sin(i ** 2 / 8000) * Math.sin((Math.PI * i) / (2 * PACKET)),
  );
  const pcm = { file: new Blob([toInt16(sweep)]), rate: sampleRate, channels: 1 };
  const packets = await Array.fromAsync(encode(pcm, -MARGIN * PACKET, 12));
  const [{ config }] = packets;
  if (!("AudioDecoder" in globalThis && (await AudioDecoder.isConfigSupported(config)).supported)) return USUAL_DELAY;

  const pieces: Floats[] = [];
  const output = (decoded: AudioData): void => {
    pieces.push(new Float32Array(decoded.numberOfFrames));
    decoded.copyTo(pieces[pieces.length - 1], { planeIndex: 0, format: "f32-planar" });
    decoded.close();
  };
  // A failure rejects the flush.
  const decoder = new AudioDecoder({ output, error: () => undefined });
  decoder.configure(config);
  for (const [index, { data }] of packets.entries())
    decoder.decode(new EncodedAudioChunk({ type: "key", data, timestamp: (1e6 * index * PACKET) / sampleRate }));
  await decoder.flush();
  decoder.close();
  const heard = joinFloats(pieces).subarray(MARGIN * PACKET);
  const errors = range(4 * PACKET).map((delay) => sumOfSquares(sweep.map((value, i) => value - heard[delay + i])));
  return errors.indexOf(Math.min(...errors));
}

let measuredDelay: Promise<number> | undefined;

/** All stretches of one sound are cut on one grid of packets, so that played in a row they have no gap. */
export async function encodeAac(pcm: Pcm, start: number, seconds: number): Promise<SoundTrack> {
  const delay = await (measuredDelay ??= measureDelay());
  const [first, end] = [start, start + seconds].map((time) => Math.ceil((time * sampleRate) / PACKET - 1e-6));
  const [count, skipped] = [Math.max(1, end - first), MARGIN + Math.ceil(delay / PACKET)];
  const encoded = encode(pcm, PACKET * (first - skipped) + delay, skipped + count + MARGIN);
  let config: AudioDecoderConfig | undefined;
  for (let index = 0; index < skipped; index++) config = (await encoded.next()).value?.config;
  async function* packets(): AsyncGenerator<Packet, void> {
    let index = 0;
    for await (const { data } of encoded) {
      const timestamp = Math.max(0, (PACKET * (first + index)) / sampleRate - start);
      if (index++ < count) yield { data, type: "key", timestamp, duration: PACKET / sampleRate };
    }
  }
  return { codec: "aac", config: required(config, "the encoded sound"), count, packets: packets() };
}

/** Encodes all of a sound now, and holds its packets: 16 kB for each second. */
export async function encodeAacAhead(pcm: Pcm, seconds: number): Promise<SoundTrack> {
  const track = await encodeAac(pcm, 0, seconds);
  return { ...track, packets: (await Array.fromAsync(track.packets)).values() };
}
