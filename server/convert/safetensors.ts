import { basename } from "node:path";
import * as v from "valibot";
import { sizeOf } from "../../src/core/tensor";
import { parseJson, quote, validate } from "../../src/core/validate";
import { MAX_HEADER_BYTES, sourceBytes, type Checkpoint, type CheckpointFile, type SourceType } from "./checkpoint";
import { Cursor } from "./cursor";

const TYPES = new Map<string, SourceType>([
  ["F32", "f32"],
  ["F16", "f16"],
  ["BF16", "bf16"],
]);

const Offset = v.pipe(v.number(), v.minValue(0));
const Entry = v.object({
  dtype: v.string(),
  shape: v.array(v.number()),
  data_offsets: v.strictTuple([Offset, Offset]),
});
const Header = v.objectWithRest({ __metadata__: v.optional(v.unknown()) }, Entry);

export function readSafetensors(file: CheckpointFile): Checkpoint {
  const length = new Cursor(file, file.read(0, 8)).unsigned(8);
  if (length > MAX_HEADER_BYTES)
    file.refuse(`is not a checkpoint, or is damaged: it claims a header of ${length} bytes`);
  const source = `the header of ${basename(file.path)}`;
  const json = parseJson(new TextDecoder().decode(file.read(8, length)), "invalid-checkpoint", source);
  const { __metadata__, ...entries } = validate(Header, json, "invalid-checkpoint", source);

  const checkpoint: Checkpoint = new Map();
  for (const [
    name,
    {
      dtype,
      shape,
      data_offsets: [start, end],
    },
  ] of Object.entries(entries)) {
    const type = TYPES.get(dtype);
    if (type && end - start !== sourceBytes(type, sizeOf(shape))) {
      file.refuse(`is damaged: the size of tensor ${quote(name)} does not match its shape`);
    }
    checkpoint.set(
      name,
      file.tensor(name, type ?? { unreadable: `is of type ${quote(dtype)}` }, shape, 8 + length + start),
    );
  }
  return checkpoint;
}
