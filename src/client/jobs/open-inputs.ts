/** Fetches and checks a request's pictures, clips and sound. They are read in a worker, so a large one never stalls the page. */
import { mapSeries } from "../../core/async";
import { TabreelError, toTabreelError } from "../../core/errors";
import { fetchMedia } from "../../net/fetch-media";
import type { FramesSource, InputField, Inputs, Media, Recording } from "../../request/inputs";
import { INPUT_FIELDS, isDrawing, isLive } from "../../request/inputs";
import type { ValidRequest } from "../../request/schema";
import { StageWorker } from "../stages/stage-worker";

/** By its first file. A form plans the same request again at each key press. */
const inspected = new WeakMap<Blob, Media>();
/** Apart from those, as an animated picture is a clip in one field and its first frame in another. */
const pictures = new WeakMap<Blob, Media>();
const recordings = new WeakMap<Blob, Recording>();

async function filesOf(source: FramesSource, field: InputField, signal: AbortSignal): Promise<Blob[]> {
  if (typeof source === "string" || source instanceof URL)
    return [await fetchMedia(source, location.href, signal, field)];
  return source instanceof Blob ? [source] : [...source];
}

export async function openInputs(request: ValidRequest, signal: AbortSignal): Promise<Inputs> {
  let worker: StageWorker | undefined;

  const reader = (): StageWorker => (worker ??= new StageWorker("reader"));

  async function openMedia(source: FramesSource, field: InputField): Promise<Media> {
    const onlyPicture = field !== "video" && field !== "mask";
    const files = await filesOf(source, field, signal);
    const cache = onlyPicture ? pictures : inspected;
    const known = cache.get(files[0]);
    const isSame = known?.files.length === files.length && files.every((file, i) => file === known.files[i]);
    if (isSame) return known;
    const media = { files, ...(await reader().call(signal, "inspect", files, onlyPicture)) };
    cache.set(files[0], media);
    return media;
  }

  async function openSound(source: FramesSource): Promise<Recording> {
    const [file] = await filesOf(source, "audio", signal);
    const recording = recordings.get(file) ?? { file, ...(await reader().call(signal, "inspectSound", file)) };
    recordings.set(file, recording);
    return recording;
  }

  const inputs: Inputs = {};
  async function open(field: InputField): Promise<void> {
    if (field === "references") {
      inputs.references = await mapSeries(request.references ?? [], (source) => openMedia(source, field));
      return;
    }
    const source = request[field];
    if (source === undefined || isDrawing(source) || isLive(source)) return;
    if (field === "audio") inputs.audio = await openSound(source);
    else inputs[field] = await openMedia(source, field);
  }

  try {
    for (const field of INPUT_FIELDS) {
      await open(field).catch((thrown: unknown) => {
        signal.throwIfAborted();
        const { code, detail } = toTabreelError(thrown);
        throw new TabreelError(code, `${field}: ${detail}`);
      });
    }
    return inputs;
  } finally {
    worker?.end();
  }
}
