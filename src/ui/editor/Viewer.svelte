<!-- The source as the model will get it, through the same code, with what is to be generated tinted. -->
<script lang="ts">
  import { untrack } from "svelte";
  import type { Keyframe, Manifest } from "../../index";
  import { animate } from "../../media/transform/drawing";
  import { placementOf, toSource } from "../../media/transform/framing";
  import { feathered } from "../../media/transform/masks";
  import { drawingSize, KEPT, knownFrame, REDRAWN, toGenerate } from "../../media/transform/segment-inputs";
  import type { Point } from "../../request/inputs";
  import { clamp, type Size } from "../../core/tensor";
  import { maskMoment, momentOf, secondsOf, sizeLike } from "../../pipeline/plan/source";
  import Letterbox from "../shared/Letterbox.svelte";
  import UndoButtons from "../shared/UndoButtons.svelte";
  import { afterDrag, MAX_ZOOM, minZoom, strokesToEdit, type Tool } from "./gestures";
  import MaskTools from "./MaskTools.svelte";
  import { Reader, toMask, toPreview } from "./reader.svelte";
  import type { Sources } from "./sources.svelte";
  import Timeline from "./Timeline.svelte";

  interface Props {
    sources: Sources;
    files: Blob[];
    manifest: Manifest;
    size: Size | undefined;
    /** False if the page has an Undo of its own, which takes in these edits. */
    hasUndo: boolean;
  }

  const { sources, files, manifest, size, hasUndo }: Props = $props();

  /** Each move of a drag draws all of these pixels again. */
  const MAX_SIDE = 576;
  const TINT = [255, 40, 160];
  const TINT_SHARE = 0.55;

  const source = untrack(() => new Reader(files, toPreview, sources.start === "Picture"));
  const masks = $derived(sources.doing === "Inpaint");
  const imported = $derived(masks && sources.maskFiles ? new Reader(sources.maskFiles, toMask) : undefined);
  const { facts } = $derived(source);
  const { fields } = $derived(sources);
  let time = $state(0);
  let chosenTool = $state<Tool>("Brush");
  let radius = $state(0.08);
  const tool = $derived(masks && !imported ? chosenTool : "Crop");

  const clipSize = $derived(
    size ?? (facts && sizeLike(facts, manifest, sources.doing === "Keep")) ?? manifest.defaults.size,
  );
  const scale = $derived(MAX_SIDE / Math.max(clipSize.width, clipSize.height));
  const view = $derived({ width: Math.ceil(scale * clipSize.width), height: Math.ceil(scale * clipSize.height) });
  const framing = $derived({ ...fields, outpaint: sources.doing === "Outpaint" });
  const maskAt = $derived(facts && animate({ keyframes: sources.keyframes }, drawingSize(facts, view, framing)));

  const seconds = $derived(facts ? secondsOf(facts, manifest.fps) : 0);
  const from = $derived(Math.min(seconds, fields.start ?? 0));
  const to = $derived(Math.min(seconds, fields.end ?? seconds));

  // The preview goes to the end of the trim that was last moved.
  let lastTrim = { from: 0, to: Infinity };
  $effect(() => {
    if (!facts) return;
    const { fps } = manifest;
    const hasMovedEnd = from === lastTrim.from && lastTrim.to !== Infinity;
    if (from === lastTrim.from && to === lastTrim.to) return;
    time = Math.max(0, hasMovedEnd ? Math.ceil(to * fps) - 1 : Math.ceil(from * fps)) / fps;
    lastTrim = { from, to };
  });
  $effect(() => facts && source.seek(momentOf(facts, manifest.fps, time)));
  $effect(() => {
    if (facts && imported?.facts) imported.seek(maskMoment(imported.facts, facts, manifest.fps, time));
  });

  function draw(canvas: HTMLCanvasElement): void {
    if (!facts || !source.frame) return;
    const mask = masks ? (imported ? imported.frame : maskAt?.(time)) : undefined;
    const fates =
      masks && fields.invertMask ? { masked: KEPT, unmasked: REDRAWN } : { masked: REDRAWN, unmasked: KEPT };
    const known = knownFrame(source.frame, facts, mask, { size: view, framing }, fates);
    const shares = feathered(toGenerate(known), masks || framing.outpaint ? Math.round(scale * fields.feather) : 0);
    const pixels = known.pixels.map((value, at) =>
      at % 4 === 3 ? 255 : value + TINT_SHARE * shares[at >> 2] * (TINT[at % 4] - value),
    );
    Object.assign(canvas, view);
    canvas.getContext("2d")?.putImageData(new ImageData(pixels, view.width), 0, 0);
  }

  type CanvasEvent = PointerEvent & { currentTarget: HTMLCanvasElement };
  let drag: { path: Point[]; keyframes: Keyframe[]; crop: Point } | undefined;
  let pinch: { span: number; zoom: number } | undefined;
  /** Those that are down, in the page's pixels. */
  let pointers: { id: number; x: number; y: number }[] = [];

  function span(): number {
    const [a, b] = pointers;
    return Math.max(1, Math.hypot(a.x - b.x, a.y - b.y));
  }

  function press(event: CanvasEvent): void {
    if (event.button !== 0) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    pointers.push({ id: event.pointerId, x: event.clientX, y: event.clientY });
    if (pointers.length === 1) {
      // A field that loses the focus commits, which must not happen in the middle of the stroke.
      event.currentTarget.focus({ preventScroll: true });
      sources.commit();
      drag = { path: [], keyframes: sources.keyframes, crop: [fields.cropX, fields.cropY] };
      move(event);
    } else if (drag) {
      // The first finger of a pinch has started a stroke.
      sources.revert();
      drag = undefined;
      pinch = { span: span(), zoom: fields.zoom };
    }
  }

  function release({ pointerId }: CanvasEvent): void {
    pointers = pointers.filter(({ id }) => id !== pointerId);
    drag = pinch = undefined;
    sources.commit();
  }

  function move({ pointerId, clientX, clientY, currentTarget }: CanvasEvent): void {
    pointers = pointers.map((it) => (it.id === pointerId ? { id: pointerId, x: clientX, y: clientY } : it));
    if (pinch) fields.zoom = clamp((pinch.zoom * span()) / pinch.span, minZoom(framing.outpaint), MAX_ZOOM);
    if (!drag || !facts) return;
    const box = currentTarget.getBoundingClientRect();
    const at: Point = [
      clamp((clientX - box.left) / box.width, -0.5, 1.5),
      clamp((clientY - box.top) / box.height, -0.5, 1.5),
    ];
    drag.path = [...drag.path, tool === "Crop" ? at : toSource(at, facts, view, framing)];
    if (tool !== "Crop") {
      const strokes = afterDrag(strokesToEdit(drag.keyframes, time, tool), tool, drag.path, radius);
      sources.keyframes = strokes ? sources.keyframesWith(time, strokes) : drag.keyframes;
      return;
    }
    const placed = placementOf(facts, view, framing);
    const panned = (from: number, by: number, spare: number): number => (spare ? clamp(from + by / spare, 0, 1) : from);
    fields.cropX = panned(
      drag.crop[0],
      (fields.flip ? -1 : 1) * (at[0] - drag.path[0][0]),
      1 - placed.width / view.width,
    );
    fields.cropY = panned(drag.crop[1], at[1] - drag.path[0][1], 1 - placed.height / view.height);
  }
</script>

<div class="viewer">
  <Letterbox size={view}>
    {#if facts}
      <canvas
        aria-label="The source, as it is cropped and masked"
        tabindex="-1"
        style:cursor={tool === "Crop" || tool === "Move" ? "move" : "crosshair"}
        onpointerdown={press}
        onpointermove={move}
        onlostpointercapture={release}
        {@attach draw}
      ></canvas>
    {/if}
  </Letterbox>
  {#if hasUndo}<div class="buttons undo"><UndoButtons of={sources} /></div>{/if}
  {#if source.error || imported?.error}<p class="error" role="alert">{source.error || imported?.error}</p>{/if}
  {#if facts && seconds * manifest.fps > 1}
    <Timeline {seconds} {from} {to} fps={manifest.fps} marks={masks && !imported ? sources.keyframes : []} bind:time />
  {/if}
  {#if facts && masks}<MaskTools {sources} {facts} {seconds} {time} bind:tool={chosenTool} bind:radius />{/if}
</div>

<style>
  .viewer {
    position: relative;
    display: flex;
    flex: 1;
    flex-direction: column;
    gap: 0.5rem;
  }

  canvas {
    outline: none;
    touch-action: none;
  }

  .undo {
    position: absolute;
    inset: 0.5rem 0.5rem auto auto;
  }
</style>
