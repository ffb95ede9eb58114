/** The WAV files that Mediabunny does not read: big-endian ones, MP3 in a WAV, and other compressed sound. */
import { readBytes } from "../../core/bytes";
import type { Bytes } from "../../core/tensor";
import { dataOf, fourCc, riffChunks, viewOf } from "./chunks";
import { refuseUnsupportedSound } from "./errors";

/** Room for the tags and cover pictures that come before the samples. */
const HEADER_BYTES = 2 ** 20;
/** Holds whole samples of any width. */
const PIECE_BYTES = 24 * 2 ** 18;
const [PCM, FLOAT, A_LAW, MU_LAW, MP3, EXTENSIBLE] = [1, 3, 6, 7, 0x55, 0xfffe];
const COMPRESSED: Record<number, string | undefined> = {
  0x02: "Microsoft ADPCM",
  0x11: "IMA ADPCM",
  0x31: "GSM",
  0x50: "MP2",
  0x2000: "AC-3",
};

interface Format {
  codec: number;
  channels: number;
  rate: number;
  bits: number;
}

function formatOf(chunk: Bytes, littleEndian: boolean): Format {
  const view = viewOf(chunk);
  const short = (at: number): number => view.getUint16(at, littleEndian);
  // Big-endian writers differ on which half of the GUID's first word holds the codec.
  const codec = short(0) === EXTENSIBLE ? short(24) || short(26) : short(0);
  return { codec, channels: short(2), rate: view.getUint32(4, littleEndian), bits: chunk.length < 16 ? 8 : short(14) };
}

function isPlain({ codec, bits }: Format): boolean {
  if (codec === PCM) return [8, 16, 24, 32].includes(bits);
  return codec === FLOAT ? bits === 32 || bits === 64 : codec === A_LAW || codec === MU_LAW;
}

function kindOf({ codec, bits }: Format): string {
  if (codec === PCM || codec === FLOAT) return `${bits}-bit sound`;
  const name = COMPRESSED[codec];
  return name ? `${name} sound` : `sound of format 0x${codec.toString(16)}`;
}

async function littleEndianWav({ codec, channels, rate, bits }: Format, samples: Blob): Promise<Blob> {
  const width = bits / 8;
  const pieces: Blob[] = [];
  for (let start = 0; start < samples.size; start += PIECE_BYTES) {
    const bytes = await readBytes(samples.slice(start, start + PIECE_BYTES));
    pieces.push(new Blob([bytes.map((_, at) => bytes[at + width - 1 - 2 * (at % width)])]));
  }
  const format = [
    Uint16Array.of(codec, channels),
    Uint32Array.of(rate, rate * channels * width),
    Uint16Array.of(channels * width, bits),
  ];
  const size = (bytes: number): BlobPart => Uint32Array.of(bytes);
  return new Blob([
    "RIFF",
    size(36 + samples.size),
    "WAVEfmt ",
    size(16),
    ...format,
    "data",
    size(samples.size),
    ...pieces,
  ]);
}

/** The same sound in a form that Mediabunny reads. Any file but such a WAV comes back as it is. */
export async function withPlainWav(file: Blob): Promise<Blob> {
  const head = await readBytes(file.slice(0, HEADER_BYTES));
  if (fourCc(head, 8) !== "WAVE") return file;
  const littleEndian = fourCc(head, 0) !== "RIFX";
  const chunks = riffChunks(head);
  const header = dataOf(chunks, "fmt ");
  const data = dataOf(chunks, "data");
  if (!header) return file;
  const format = formatOf(header, littleEndian);
  if (isPlain(format) && littleEndian) return file;
  if (!data || !(isPlain(format) || format.codec === MP3))
    refuseUnsupportedSound(file, `${littleEndian ? "" : "big-endian "}${kindOf(format)} in a WAV`);
  const samples = file.slice(
    data.byteOffset,
    data.byteOffset + viewOf(head).getUint32(data.byteOffset - 4, littleEndian),
  );
  return format.codec === MP3 ? samples : littleEndianWav(format, samples);
}
