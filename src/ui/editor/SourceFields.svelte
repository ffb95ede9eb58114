<script lang="ts">
  import type { Manifest } from "../../index";
  import Choice from "../shared/Choice.svelte";
  import Editor from "./Editor.svelte";
  import SoundSlot from "./SoundSlot.svelte";
  import { STARTS, type Sources } from "./sources.svelte";
  import TalkEditor from "./TalkEditor.svelte";

  interface Props {
    sources: Sources;
    manifest: Manifest | undefined;
    offersMicrophone?: boolean;
  }

  const { sources, manifest, offersMicrophone = false }: Props = $props();
</script>

{#if sources.hasFixedInputs}
  <TalkEditor {sources} {manifest} {offersMicrophone} />
{:else}
  <Choice label="Start from" options={STARTS} value={sources.start} onchoose={(start) => sources.begin(start)} />
  {#if sources.start !== "Text"}<Editor {sources} />{/if}
  <SoundSlot speech={sources.speech} label="Sound track" />
{/if}
