/**
 * An XMP packet in a box at the end of an MP4. It marks the clip as made by AI, in IPTC's terms, and carries JSON of
 * ours. At the end it moves no offset in the index, and can be replaced without touching the video.
 */
import { readBytes } from "../../core/bytes";

/** The box type `uuid`, and the UUID that Adobe gave to XMP. */
const XMP_BOX = Uint8Array.from("75756964be7acfcb97a942e89c71999491e3afac".match(/../g) ?? [], (pair) =>
  parseInt(pair, 16),
);
const HEADER_BYTES = 4 + XMP_BOX.length;
const [MAX_BOXES, MAX_PACKET_BYTES] = [1000, 2 ** 20];
const ESCAPES = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };

/** XML has no way to write these, and `JSON.stringify` leaves only them unescaped of all that it forbids. */
const NOT_IN_XML = /[\uFFFE\uFFFF]/g;

function packetWith(json: string): string {
  const text = json.replace(NOT_IN_XML, (character) => `\\u${character.charCodeAt(0).toString(16)}`);
  return `<?xpacket begin="\uFEFF" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" xmlns:tabreel="urn:tabreel:clip#">
<xmp:CreatorTool>Tabreel</xmp:CreatorTool>
<Iptc4xmpExt:DigitalSourceType>http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia</Iptc4xmpExt:DigitalSourceType>
<tabreel:Settings>${text.replace(/[&<>]/g, (mark) => ESCAPES[mark as keyof typeof ESCAPES])}</tabreel:Settings>
</rdf:Description></rdf:RDF></x:xmpmeta>
<?xpacket end="r"?>`;
}

/** Walks the top-level boxes, and reads only their headers. */
async function findPacket(file: Blob): Promise<{ start: number; size: number } | undefined> {
  for (let start = 0, boxes = 0; start + HEADER_BYTES <= file.size && boxes < MAX_BOXES; boxes++) {
    const header = await readBytes(file.slice(start, start + HEADER_BYTES));
    const view = new DataView(header.buffer);
    const size = view.getUint32(0) === 1 ? Number(view.getBigUint64(8)) : view.getUint32(0);
    if (size < 8) break;
    if (size <= MAX_PACKET_BYTES && XMP_BOX.every((byte, i) => header[4 + i] === byte)) return { start, size };
    start += size;
  }
  return undefined;
}

/** A packet that ends the file is replaced. */
export async function stamp(mp4: Blob, json: string): Promise<Blob> {
  const old = await findPacket(mp4);
  const packet = new TextEncoder().encode(packetWith(json));
  const size = new DataView(new ArrayBuffer(4));
  size.setUint32(0, HEADER_BYTES + packet.length);
  const video = old && old.start + old.size === mp4.size ? mp4.slice(0, old.start) : mp4;
  return new Blob([video, size, XMP_BOX, packet], { type: "video/mp4" });
}

export async function readStamp(file: Blob): Promise<string | undefined> {
  const found = await findPacket(file);
  if (!found) return undefined;
  const packet = new TextDecoder().decode(await readBytes(file.slice(found.start, found.start + found.size)));
  const escaped = /<tabreel:Settings>([^<]*)</.exec(packet)?.[1];
  // `&amp;` goes last, so that what it gives is not read again.
  return (
    escaped && Object.entries(ESCAPES).reduceRight((text, [mark, entity]) => text.replaceAll(entity, mark), escaped)
  );
}
