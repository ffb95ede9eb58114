<!-- What is laid over a whole film: music, a logo, and the place of its captions. -->
<script lang="ts">
  import { toTabreelError } from "../../index";
  import { CAPTION_POSITIONS, LOGO_CORNERS } from "../../request/film/schema";
  import Slider from "../editor/Slider.svelte";
  import Slot from "../editor/Slot.svelte";
  import ErrorNote from "../shared/ErrorNote.svelte";
  import Select from "../shared/Select.svelte";
  import type { ExportSettings } from "./film-store";

  const { settings, onchange }: { settings: ExportSettings; onchange: (change: Partial<ExportSettings>) => void } =
    $props();
  const { music, logo } = $derived(settings);
  let error = $state.raw<unknown>();

  /** A file that cannot be read is refused now, and not at the export. */
  async function take(field: "music" | "logo", file: Blob | undefined): Promise<void> {
    error = undefined;
    try {
      const { factsOf, inspectSound } = await import("../../media/read");
      if (file) await (field === "music" ? inspectSound(file) : factsOf([file], true));
      onchange({ [field]: file });
    } catch (thrown) {
      error = toTabreelError(thrown);
    }
  }

  function named<Value extends string>(values: readonly Value[]): [Value, string][] {
    return values.map((value) => [value, value.replace("-", " ").replace(/^./, (letter) => letter.toUpperCase())]);
  }
</script>

<Slot label="Music" takes="sound" files={music && [music]} onfiles={(files) => take("music", files?.[0])} />
{#if music}
  <div class="fields two-columns">
    <label class="field">
      Music from (s)
      <input
        type="number"
        min="0"
        step="any"
        value={settings.musicStart}
        onchange={({ currentTarget }) => onchange({ musicStart: Math.max(0, currentTarget.valueAsNumber || 0) })}
      />
    </label>
    <Slider
      label="Level"
      step={0.05}
      bind:value={() => settings.musicVolume, (musicVolume) => onchange({ musicVolume })}
    />
    <Slider
      label="Fade in"
      max={5}
      step={0.1}
      bind:value={() => settings.musicFadeIn, (musicFadeIn) => onchange({ musicFadeIn })}
    />
    <Slider
      label="Fade out"
      max={5}
      step={0.1}
      bind:value={() => settings.musicFadeOut, (musicFadeOut) => onchange({ musicFadeOut })}
    />
  </div>
{/if}
<Slot label="Logo" takes="picture" files={logo && [logo]} onfiles={(files) => take("logo", files?.[0])} />
{#if error}<ErrorNote {error} />{/if}
<div class="fields">
  {#if logo}
    <Select
      label="Corner"
      options={named(LOGO_CORNERS)}
      bind:value={() => settings.logoCorner, (logoCorner) => onchange({ logoCorner })}
    />
  {/if}
  <Select
    label="Captions at"
    options={named(CAPTION_POSITIONS)}
    bind:value={() => settings.captionPosition, (captionPosition) => onchange({ captionPosition })}
  />
</div>
