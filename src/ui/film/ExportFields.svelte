<!-- The file that an export writes. -->
<script lang="ts">
  import { parseSize } from "../../request/film/schema";
  import Choice from "../shared/Choice.svelte";
  import { SHAPES } from "../shared/presets";
  import Select from "../shared/Select.svelte";
  import { formatSize } from "../shared/wording";
  import { presetOf, sizeWith } from "./export-settings";
  import type { ExportSettings } from "./film-store";

  interface Props {
    settings: ExportSettings;
    /** A size that is offered beside the presets. */
    ownSize: string | undefined;
    hasCaptions: boolean;
    onchange: (change: Partial<ExportSettings>) => void;
  }

  const { settings, ownSize, hasCaptions, onchange }: Props = $props();
  const size = $derived(parseSize(settings.size));

  const FORMATS = [
    ["mp4", "MP4"],
    ["webm", "WebM"],
    ["gif", "GIF"],
    ["png", "PNG frames"],
  ] as const;
  const RATES = [24, 30, 60].map((fps) => [fps, `${fps} fps`] as const);
  const FITS = [
    ["cover", "Crop to fill"],
    ["contain", "Black bars"],
  ] as const;
  const CAPTIONS = [
    ["burn", "Burnt in"],
    ["vtt", "A WebVTT file"],
    ["none", "Left out"],
  ] as const;
  const sizes = $derived([
    ...(ownSize && !presetOf(ownSize) ? [[ownSize, formatSize(ownSize)] as const] : []),
    ...(["480p", "720p", "1080p"] as const).map((quality) => [sizeWith(size, { quality }), quality] as const),
  ]);
</script>

<Choice
  label="Shape"
  options={SHAPES}
  value={presetOf(settings.size)?.shape}
  onchoose={(shape) => onchange({ size: sizeWith(size, { shape }) })}
/>
<div class="fields">
  <Select label="Size" options={sizes} bind:value={() => settings.size, (size) => onchange({ size })} />
  <Select label="Frame rate" options={RATES} bind:value={() => settings.fps, (fps) => onchange({ fps })} />
  <Select label="Format" options={FORMATS} bind:value={() => settings.format, (format) => onchange({ format })} />
</div>
<div class="fields">
  <Select label="Other shapes" options={FITS} bind:value={() => settings.fit, (fit) => onchange({ fit })} />
  {#if hasCaptions}
    <Select
      label="Captions"
      options={CAPTIONS}
      bind:value={() => settings.captions, (captions) => onchange({ captions })}
    />
  {/if}
</div>
<div class="checks">
  <label title="Plays forwards and then backwards, so that it loops">
    <input type="checkbox" bind:checked={() => settings.pingPong, (pingPong) => onchange({ pingPong })} /> Ping-pong
  </label>
  <label title="Enlarges with a neural network, which is sharper and slower">
    <input type="checkbox" bind:checked={() => settings.upscale, (upscale) => onchange({ upscale })} /> Upscale
  </label>
</div>
