<!-- The editor reads video, which is a large library, so it loads when it is first needed. -->
<script lang="ts">
  import type { Manifest } from "../client";
  import type { Size } from "../core/tensor";
  import Choice from "../ui/Choice.svelte";
  import { STARTS, type Sources } from "./sources.svelte";

  const { sources, manifest, size }: { sources: Sources; manifest: Manifest | undefined; size: Size | undefined } =
    $props();
</script>

<Choice label="Start from" options={STARTS} value={sources.start} onchoose={(start) => sources.begin(start)} />
{#if sources.start !== "Text"}
  {#await import("./Editor.svelte") then { default: Editor }}
    <Editor {sources} {manifest} {size} />
  {:catch}
    <p class="error" role="alert">The editor did not load. Check the connection, and reload.</p>
  {/await}
{/if}
