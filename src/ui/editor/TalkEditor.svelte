<!-- All that an audio-driven model takes: a portrait, and speech. -->
<script lang="ts">
  import type { Manifest } from "../../index";
  import { DEFAULT_MAX_LAG } from "../../request/schema";
  import Choice from "../shared/Choice.svelte";
  import Framing from "./Framing.svelte";
  import Slot from "./Slot.svelte";
  import SoundSlot from "./SoundSlot.svelte";
  import type { Sources } from "./sources.svelte";
  import { VOICES } from "./speech.svelte";

  interface Props {
    sources: Sources;
    manifest: Manifest | undefined;
    offersMicrophone: boolean;
  }

  const { sources, manifest, offersMicrophone }: Props = $props();
  const { image, speech } = $derived(sources);
</script>

<div class="stack tight">
  <Slot
    label="Portrait"
    takes="picture"
    files={image}
    none={manifest?.parts.portrait ? "The model's own" : "None"}
    onfiles={(files) => sources.usePicture("image", files)}
  />
  {#if image && manifest}<Framing {sources} />{/if}
  {#if offersMicrophone}
    <Choice label="Speech from" options={VOICES} value={speech.from} onchoose={(from) => (speech.from = from)} />
  {/if}
  {#if speech.from === "File"}
    <SoundSlot {speech} label="Speech" />
  {:else}
    <p class="muted">
      It listens from Generate until you stop it, or until the clip is {DEFAULT_MAX_LAG} s behind. Wear headphones if you
      turn the clip's sound on.
    </p>
  {/if}
</div>
