/** Joins segments, and adds sound, without encoding any video again. */
import { EncodedPacketSink, type EncodedPacket, type InputAudioTrack } from "mediabunny";
import { mapSeries } from "../../core/async";
import { required, TabreelError } from "../../core/errors";
import { memoryTempFile, type OpenTempFile, type TempFile } from "../../core/temp-file";
import { sum } from "../../core/tensor";
import type { Sound } from "../../request/inputs";
import { copiedCodec, openInput, originOf } from "../read/clip";
import { decodeSound } from "../read/sound";
import type { Pcm } from "../transform/pcm";
import { encodeAac } from "./aac";
import { muxPackets, type Packet, type SoundTrack } from "./mp4";

/** A stretch of a clip's own sound or of a decoded one, or a track that is encoded already. */
type AnySound = Sound | (Omit<Sound, "file"> & { pcm: Pcm }) | SoundTrack;

interface JoinOptions {
  fragmented?: boolean | undefined;
  /** Ends the sound with the video, in the middle of its last packet. */
  trimsSound?: boolean;
  /** For sound that has to be decoded first. */
  openTempFile?: OpenTempFile;
}

/** Whole packets, so a cut is up to half of one off: about 12 ms. */
async function* packetsOf(track: InputAudioTrack, from: number, seconds: number): AsyncGenerator<EncodedPacket> {
  const sink = new EncodedPacketSink(track);
  for await (const packet of sink.packets((await sink.getPacket(from)) ?? undefined)) {
    const middle = packet.timestamp + packet.duration / 2 - from;
    if (middle >= seconds) return;
    if (middle >= 0) yield packet;
  }
}

async function soundTrackOf(sound: AnySound, openTempFile: OpenTempFile): Promise<SoundTrack | undefined> {
  if ("packets" in sound) return sound;
  if ("pcm" in sound) return encodeAac(sound.pcm, sound.start, sound.seconds);
  const input = openInput(sound.file);
  const track = required(await input.getPrimaryAudioTrack(), "the source's sound");
  const [codec, config] = [await copiedCodec(track), required(await track.getDecoderConfig(), "the sound's format")];
  if (!codec) return encodeAac(await decodeSound(sound, await openTempFile()), 0, sound.seconds);
  const from = (await originOf(input)) + sound.start;
  const { seconds } = sound;
  let count = 0;
  for (const all = packetsOf(track, from, seconds); !(await all.next()).done;) count++;
  async function* packets(): AsyncGenerator<Packet> {
    let index = 0;
    for await (const { data, type, timestamp, duration } of packetsOf(track, from, seconds)) {
      // A track has to start at zero, so any silence before the sound goes after its first packet.
      yield { data, type, duration, timestamp: index++ === 0 ? 0 : timestamp - from };
    }
  }
  return count > 0 ? { codec, config, count, packets: packets() } : undefined;
}

async function* endingAt(packets: SoundTrack["packets"], seconds: number): AsyncGenerator<Packet, void> {
  for await (const packet of packets)
    yield { ...packet, duration: Math.min(packet.duration, seconds - packet.timestamp) };
}

export async function joinMp4s(
  parts: readonly Blob[],
  fps: number,
  sound: AnySound | undefined,
  tempFile: TempFile,
  { fragmented, trimsSound, openTempFile = memoryTempFile }: JoinOptions = {},
): Promise<Blob> {
  const tracks = await mapSeries(parts, async (part) => {
    const input = openInput(part);
    const track = required(await input.getPrimaryVideoTrack(), "a segment's video");
    const config = required(await track.getDecoderConfig(), "a segment's format");
    const { packetCount: count } = await track.computePacketStats();
    input.dispose();
    return { config, count };
  });
  const formats = tracks.map(({ config }) => JSON.stringify([config.codec, config.description]));
  if (new Set(formats).size > 1) {
    const problem = "the browser's video encoder changed between segments.";
    throw new TabreelError("failed", `${problem} Clear the cache and try again.`);
  }
  // One segment is open at a time, so that memory does not grow with their number.
  async function* packets(): AsyncGenerator<Packet> {
    let index = 0;
    for (const part of parts) {
      const input = openInput(part);
      const sink = new EncodedPacketSink(required(await input.getPrimaryVideoTrack(), "a segment's video"));
      for await (const { data, type } of sink.packets())
        yield { data, type, timestamp: index++ / fps, duration: 1 / fps };
      input.dispose();
    }
  }
  const video = { config: tracks[0].config, fps, count: sum(tracks.map(({ count }) => count)), packets: packets() };
  const track = sound && (await soundTrackOf(sound, openTempFile));
  if (track && trimsSound) track.packets = endingAt(track.packets, video.count / fps);
  return muxPackets(video, track, tempFile, fragmented);
}
