/** Still pictures: upright, in sRGB at 8 bits, with their transparency. */
import { imageDimensionsFromData } from "image-dimensions";
import { formatBytes, readBytes } from "../../core/bytes";
import type { Bytes, Picture, Size } from "../../core/tensor";
import { LIMITS } from "../../request/inputs";
import { encodePngs, pixelsOf } from "../png";
import type { PictureOptions } from "../transform/segment-inputs";
import { dataOf, pngChunks, riffChunks, viewOf, type Chunk } from "./chunks";
import { refuse } from "./errors";
import { exifOrientation, turnedSize, uprighted } from "./orient";
import { pngOf, type Png } from "./png-rows";
import { shrinkPng } from "./shrink-png";

/** Room for the previews and colour profiles that come before a JPEG's size. */
const HEADER_BYTES = 2 ** 22;
/** A picture with more pixels than this is shrunk as it is decoded, by default to no less than 4K video's height. */
const MAX_WHOLE_PIXELS = 2 ** 26;
const DEFAULT_SHORT_SIDE = 2160;
const MIN_SHORT_SIDE = 512;
/** A PNG's signature and header. */
const PNG_START_BYTES = 33;

type Header = NonNullable<ReturnType<typeof imageDimensionsFromData>>;

/** A picture that is within the limits, and not yet decoded. Its size is the stored one. */
export interface PictureFile extends Header {
  bytes: Bytes;
  png: Png | undefined;
  colourConversion: ColorSpaceConversion;
  /** EXIF's, where it is not left to the browser. */
  orientation: number;
}

/** The format and size that a picture claims, if the file is one. */
export async function pictureHeader(file: Blob): Promise<Header | undefined> {
  const header = await readBytes(file.slice(0, HEADER_BYTES));
  try {
    return imageDimensionsFromData(header);
  } catch {
    return undefined;
  }
}

/** Browsers differ on a WebP's orientation, so this takes it out of the bytes. */
function takeWebpOrientation(bytes: Bytes): number {
  const exif = dataOf(riffChunks(bytes), "EXIF");
  const orientation = exifOrientation(exif);
  exif?.fill(0);
  return orientation;
}

/** Gamma alone is no profile: Pillow and FFmpeg show such a PNG's values as they are. */
function profileOf({ chunks }: Png): Chunk[] {
  return chunks.filter(({ type }) => type === "iCCP" || type === "cICP");
}

export async function openPicture(file: Blob, { keepsValues }: PictureOptions = {}): Promise<PictureFile> {
  if (file.size > LIMITS.pictureBytes)
    refuse(file, `is ${formatBytes(file.size)}, and a picture can be ${formatBytes(LIMITS.pictureBytes)}`);
  const header =
    (await pictureHeader(file)) ??
    refuse(file, "is not a PNG, JPEG, WebP, AVIF or GIF picture. Save it as one of those");
  const { type, width, height } = header;
  if (width * height > LIMITS.picturePixels)
    refuse(file, `is ${width}×${height}, and a picture can have ${LIMITS.picturePixels / 1e6} megapixels`);

  const bytes = await readBytes(file);
  const png = type === "png" ? pngOf(pngChunks(bytes)) : undefined;
  const converts = !keepsValues && (!png || profileOf(png).length > 0);
  const orientation = type === "webp" ? takeWebpOrientation(bytes) : 1;
  return { ...header, bytes, png, colourConversion: converts ? "default" : "none", orientation };
}

/** From the marker that starts its frame. Browsers decode only 8-bit JPEGs with Huffman codes. */
function rareJpegKind(bytes: Bytes): string | undefined {
  for (let at = 2; at + 5 < bytes.length && bytes[at] === 0xff; at += 2 + viewOf(bytes).getUint16(at + 2)) {
    const marker = bytes[at + 1];
    if (marker === 0xc3) return "a lossless JPEG";
    if (marker >= 0xc9 && marker <= 0xcb) return "an arithmetic-coded JPEG";
    if (marker >= 0xc0 && marker <= 0xc2) return bytes[at + 4] === 8 ? undefined : `a ${bytes[at + 4]}-bit JPEG`;
  }
  return undefined;
}

function refuseUndecoded(file: Blob, { type, bytes, png }: PictureFile, cause?: unknown): never {
  if (type === "heic") refuse(file, "is a HEIC picture, which this browser cannot decode. Export it as a JPEG", cause);
  if (type === "avif")
    refuse(file, "is an AVIF picture that this browser cannot decode. If it opens elsewhere, save it as a PNG", cause);
  const isApples = png && dataOf(png.chunks, "CgBI");
  const kind = type === "jpeg" ? rareJpegKind(bytes) : isApples && "a PNG from an iOS app's bundle";
  if (kind) refuse(file, `is ${kind}, which this browser cannot decode. Save it again as a PNG`, cause);
  return refuse(file, `is a damaged or incomplete ${type.toUpperCase()} picture`, cause);
}

function isHuge({ width, height }: Size): boolean {
  return width * height > MAX_WHOLE_PIXELS;
}

function shrinkFactor(size: Size, shortSide = DEFAULT_SHORT_SIDE): number {
  const factor = Math.floor(Math.min(size.width, size.height) / Math.max(shortSide, MIN_SHORT_SIDE));
  return isHuge(size) ? Math.max(1, factor) : 1;
}

/** Chromium's `ImageDecoder` makes a JPEG at as little as an eighth of its size. Other formats are decoded whole. */
async function decodeBitmap(picture: PictureFile, factor: number): Promise<ImageBitmap> {
  const { type, bytes: data, colourConversion: colorSpaceConversion } = picture;
  if (factor === 1 || type !== "jpeg" || typeof ImageDecoder === "undefined")
    return createImageBitmap(new Blob([data]), { colorSpaceConversion });
  const eighths = Math.ceil(8 / factor);
  const desiredWidth = Math.ceil((picture.width * eighths) / 8);
  const desiredHeight = Math.ceil((picture.height * eighths) / 8);
  const decoder = new ImageDecoder({ type: "image/jpeg", data, colorSpaceConversion, desiredWidth, desiredHeight });
  try {
    const { image } = await decoder.decode();
    return await createImageBitmap(image).finally(() => image.close());
  } finally {
    decoder.close();
  }
}

async function decodeInBrowser(picture: PictureFile, factor: number): Promise<Picture> {
  const bitmap = await decodeBitmap(picture, factor);
  const excess = Math.floor((factor * Math.min(bitmap.width, bitmap.height)) / Math.min(picture.width, picture.height));
  const size = { resizeWidth: Math.ceil(bitmap.width / excess), resizeHeight: Math.ceil(bitmap.height / excess) };
  const shrunk =
    isHuge(bitmap) && excess > 1 ? await createImageBitmap(bitmap, { ...size, resizeQuality: "high" }) : bitmap;
  const pixels = pixelsOf(shrunk, shrunk);
  shrunk.close();
  bitmap.close();
  return uprighted(pixels, picture.orientation);
}

/** The browser applies a profile, so it is given the small picture as a PNG with that profile. */
async function withProfile(picture: Picture, profile: Chunk[]): Promise<Picture> {
  const [plain] = await encodePngs([picture]);
  const chunks = profile.map(({ whole }) => whole);
  const bitmap = await createImageBitmap(
    new Blob([plain.slice(0, PNG_START_BYTES), ...chunks, plain.slice(PNG_START_BYTES)]),
  );
  const converted = pixelsOf(bitmap, bitmap);
  bitmap.close();
  return converted;
}

async function decodeByRows(
  png: Png,
  conversion: ColorSpaceConversion,
  factor: number,
  clips: boolean,
): Promise<Picture> {
  const shrunk = await shrinkPng(png, factor, clips);
  const coloured = conversion === "none" ? shrunk : await withProfile(shrunk, profileOf(png));
  return uprighted(coloured, exifOrientation(dataOf(png.chunks, "eXIf")));
}

async function decode(picture: PictureFile, factor: number): Promise<Picture> {
  const { png, colourConversion } = picture;
  const decoded = await (png && factor > 1
    ? decodeByRows(png, colourConversion, factor, false)
    : decodeInBrowser(picture, factor));
  // Masks and labels are often 8-bit values in a 16-bit file, which would be black.
  const holdsLowValues = png?.depth === 16 && decoded.pixels.every((level, at) => level <= 1 || at % 4 === 3);
  return holdsLowValues ? decodeByRows(png, "none", factor, true) : decoded;
}

export async function readPictureFile(file: Blob, options: PictureOptions = {}): Promise<Picture> {
  const picture = await openPicture(file, options);
  const factor = shrinkFactor(picture, options.shortSide);
  return decode(picture, factor).catch((error: unknown) => refuseUndecoded(file, picture, error));
}

/** Upright. It refuses a picture that cannot be decoded, but of a huge PNG checks only that it is all there. */
export async function pictureSize(file: Blob): Promise<Size> {
  const picture = await openPicture(file);
  const { png, width, height, orientation } = picture;
  if (png && isHuge(png)) {
    if (!dataOf(png.chunks, "IEND")) refuseUndecoded(file, picture);
    return turnedSize(png, exifOrientation(dataOf(png.chunks, "eXIf")));
  }
  const factor = picture.type === "jpeg" ? shrinkFactor(picture, 0) : 1;
  const bitmap = await decodeBitmap(picture, factor).catch((error: unknown) => refuseUndecoded(file, picture, error));
  const decoded = turnedSize(bitmap, orientation);
  bitmap.close();
  if (factor === 1) return decoded;
  return decoded.width > decoded.height === width > height ? { width, height } : { width: height, height: width };
}
