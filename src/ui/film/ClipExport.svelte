<!-- Exports one clip, as a film of one shot. -->
<script lang="ts">
  import { untrack } from "svelte";
  import type { Size } from "../../core/tensor";
  import type { Clip } from "../../index";
  import { FILM_LIMITS, parseSize, SHOT_DEFAULTS } from "../../request/film/schema";
  import type { Draft } from "../studio/draft.svelte";
  import type { Studio } from "../studio/studio.svelte";
  import { lengthOf } from "./clip-lengths";
  import { DEFAULT_SETTINGS, sizeWith } from "./export-settings";
  import ExportDialog from "./ExportDialog.svelte";

  interface Props {
    studio: Studio;
    draft: Draft;
    clip: Clip;
    /** The size that the form asked for. */
    size?: Size | undefined;
    onclose: () => void;
  }

  const { studio, draft, clip, size, onclose }: Props = $props();

  const ownSize = $derived(size ? `${size.width}x${size.height}` : clip.settings.size);
  let settings = $state.raw(
    untrack(() => ({ ...DEFAULT_SETTINGS, size: size ? ownSize : sizeWith(parseSize(ownSize), {}) })),
  );
  let caption = $state("");
  const seconds = $derived(lengthOf(clip.video));
</script>

{#if seconds !== undefined}
  <ExportDialog
    {studio}
    {draft}
    title={draft.preferences.omitPrompt ? "clip" : clip.settings.prompt}
    shots={[{ id: "clip", clip: clip.video, span: { start: 0, seconds }, caption, ...SHOT_DEFAULTS }]}
    {settings}
    {ownSize}
    onchange={(change) => (settings = { ...settings, ...change })}
    {onclose}
  >
    <label class="field">
      Caption <input dir="auto" maxlength={FILM_LIMITS.captionChars} placeholder="None" bind:value={caption} />
    </label>
  </ExportDialog>
{/if}
