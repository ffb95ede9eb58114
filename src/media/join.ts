/** Joins segments, and adds a source's sound, without encoding any video again. */
import { BufferTarget, Conversion, EncodedPacketSink, getFirstEncodableAudioCodec } from "mediabunny";
import { Mp4OutputFormat, Output, type EncodedPacket, type InputAudioTrack } from "mediabunny";
import { required, TabreelError } from "../core/errors";
import type { Spool } from "../core/spool";
import { inTurn } from "../core/runtime";
import { sum } from "../core/tensor";
import { muxPackets, type Packet, type SoundTrack } from "./mp4";
import { openInput, originOf } from "./read-clip";

/** A stretch of a clip's sound, in seconds. */
export interface Sound {
  file: Blob;
  start: number;
  seconds: number;
}

const TRANSCODED = { numberOfChannels: 2, sampleRate: 48_000 };

/** For sound that an MP4 cannot hold as it is. */
async function transcoded({ file, start, seconds }: Sound): Promise<Sound> {
  const codec = await getFirstEncodableAudioCodec(["aac", "opus"], TRANSCODED);
  if (!codec) throw new TabreelError("unsupported", "this browser cannot encode the source's sound as AAC or Opus.");
  const input = openInput(file);
  const output = new Output({ format: new Mp4OutputFormat(), target: new BufferTarget() });
  const from = (await originOf(input)) + start;
  const conversion = await Conversion.init({
    input,
    output,
    tracks: "primary",
    video: { discard: true },
    audio: { codec, ...TRANSCODED, forceTranscode: true },
    trim: { start: from, end: from + seconds },
    showWarnings: false,
  });
  await conversion.execute();
  return { file: new Blob([required(output.target.buffer, "the converted sound")]), start: 0, seconds };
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

async function soundTrackOf(sound: Sound): Promise<SoundTrack | undefined> {
  const input = openInput(sound.file);
  const track = required(await input.getPrimaryAudioTrack(), "the source's sound");
  const [codec, config] = [await track.getCodec(), required(await track.getDecoderConfig(), "the sound's format")];
  if (codec !== "aac" && !(codec === "opus" && config.numberOfChannels <= 2))
    return soundTrackOf(await transcoded(sound));
  const from = (await originOf(input)) + sound.start;
  let count = 0;
  for (const all = packetsOf(track, from, sound.seconds); !(await all.next()).done;) count++;
  async function* packets(): AsyncGenerator<Packet> {
    let index = 0;
    for await (const { data, type, timestamp, duration } of packetsOf(track, from, sound.seconds)) {
      // A track has to start at zero, so any silence before the sound goes after its first packet.
      yield { data, type, duration, timestamp: index++ === 0 ? 0 : timestamp - from };
    }
  }
  return count > 0 ? { codec, config, count, packets: packets() } : undefined;
}

export async function joinMp4s(
  parts: readonly Blob[],
  fps: number,
  sound: Sound | undefined,
  spool: Spool,
): Promise<Blob> {
  const tracks = await inTurn(parts, async (part) => {
    const track = required(await openInput(part).getPrimaryVideoTrack(), "a segment's video");
    const config = required(await track.getDecoderConfig(), "a segment's format");
    return { config, count: (await track.computePacketStats()).packetCount };
  });
  const formats = tracks.map(({ config }) => JSON.stringify([config.codec, config.description]));
  if (new Set(formats).size > 1) {
    throw new TabreelError(
      "failed",
      "the browser's video encoder changed between segments. Clear the cache and try again.",
    );
  }
  // One segment is open at a time, so that memory does not grow with their number.
  async function* packets(): AsyncGenerator<Packet> {
    let index = 0;
    for (const input of parts.map(openInput)) {
      const sink = new EncodedPacketSink(required(await input.getPrimaryVideoTrack(), "a segment's video"));
      for await (const { data, type } of sink.packets())
        yield { data, type, timestamp: index++ / fps, duration: 1 / fps };
      input.dispose();
    }
  }
  const video = { config: tracks[0].config, fps, count: sum(tracks.map(({ count }) => count)), packets: packets() };
  return muxPackets(video, sound && (await soundTrackOf(sound)), spool);
}
