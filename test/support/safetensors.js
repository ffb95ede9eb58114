export function safetensors(header, body = Buffer.alloc(0)) {
  const json = Buffer.from(JSON.stringify(header));
  return Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(json.length)).buffer), json, body]);
}

/** In fp32. */
export function tensorFile(tensors, metadata) {
  let offset = 0;
  const entry = ({ shape, data }) => ({ dtype: "F32", shape, data_offsets: [offset, (offset += 4 * data.length)] });
  const header = Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [name, entry(tensor)]));
  const body = Object.values(tensors).map(({ data }) => Buffer.from(Float32Array.from(data).buffer));
  return safetensors({ ...header, __metadata__: metadata }, Buffer.concat(body));
}
