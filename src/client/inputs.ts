/** Fetches and checks a request's pictures and clips. They are read in a worker, so a large one never stalls the page. */
import { TabreelError, toTabreelError } from "../core/errors";
import { INPUT_FIELDS, isDrawing, type FramesSource, type InputField, type Inputs, type Media } from "../core/inputs";
import type { ValidRequest } from "../core/request";
import { inTurn } from "../core/runtime";
import { fetchMedia } from "../net/fetch-media";
import { StageWorker } from "./stage-worker";

/** By its first file. A form plans the same request again at each key press. */
const inspected = new WeakMap<Blob, Media>();

async function filesOf(source: FramesSource, signal: AbortSignal): Promise<Blob[]> {
  if (typeof source === "string" || source instanceof URL) return [await fetchMedia(source, location.href, signal)];
  return source instanceof Blob ? [source] : [...source];
}

export async function openInputs(request: ValidRequest, signal: AbortSignal): Promise<Inputs> {
  let worker: StageWorker | undefined;

  async function open(field: InputField, source: FramesSource): Promise<Media> {
    const onlyPicture = field !== "video" && field !== "mask";
    try {
      const files = await filesOf(source, signal);
      const known = inspected.get(files[0]);
      const isSame = known?.files.length === files.length && files.every((file, i) => file === known.files[i]);
      if (isSame && !(onlyPicture && (known.facts.kind === "clip" || known.facts.frames > 1))) return known;
      worker ??= new StageWorker("reader");
      const media = { files, ...(await worker.call(signal, (remote) => remote.inspect(files, onlyPicture))) };
      inspected.set(files[0], media);
      return media;
    } catch (thrown) {
      signal.throwIfAborted();
      const { code, detail } = toTabreelError(thrown);
      throw new TabreelError(code, `${field}: ${detail}`);
    }
  }

  const inputs: Inputs = {};
  try {
    for (const field of INPUT_FIELDS) {
      if (field === "references") {
        inputs.references = await inTurn(request.references ?? [], (source) => open(field, source));
      } else {
        const source = request[field];
        if (source !== undefined && !isDrawing(source)) inputs[field] = await open(field, source);
      }
    }
    return inputs;
  } finally {
    worker?.end();
  }
}
