<!-- How far a batch file has been checked, and how it was read. -->
<script lang="ts">
  import X from "@lucide/svelte/icons/x";
  import type { Studio } from "./studio.svelte";

  const { studio }: { studio: Studio } = $props();
  const { checking, reading } = $derived(studio.batches);
  const id = $props.id();

  const ENCODINGS: Record<string, string> = {
    "utf-8": "Unicode",
    "utf-16le": "Unicode",
    "windows-1252": "Western",
    macintosh: "Western, Mac",
    "windows-1250": "Central European",
    "windows-1257": "Baltic",
    "windows-1251": "Cyrillic",
    "koi8-r": "Cyrillic",
    "windows-1253": "Greek",
    "windows-1254": "Turkish",
    "windows-1255": "Hebrew",
    "windows-1256": "Arabic",
    "windows-1258": "Vietnamese",
    "windows-874": "Thai",
    shift_jis: "Japanese",
    "euc-jp": "Japanese",
    gbk: "Simplified Chinese",
    big5: "Traditional Chinese",
    "euc-kr": "Korean",
  };
</script>

{#if checking}
  {const { done, total, cancel } = $derived(checking)}
  {const share = $derived(Math.floor((100 * done) / total))}
  <div class="card stack tight">
    <p {id}>Checked {done.toLocaleString("en")} of {total.toLocaleString("en")} rows…</p>
    <span role="progressbar" aria-labelledby={id} aria-valuenow={share}><span style:width="{share}%"></span></span>
    <button class="small" onclick={cancel}>Cancel the batch</button>
  </div>
{/if}

{#if reading}
  {const { fileName, notes, encoding, readAs } = $derived(reading)}
  <div class="note stack tight" role="group" aria-label="Notes on the batch">
    <div class="bar">
      <strong class="one-line">{fileName}</strong>
      <button class="icon" aria-label="Hide the notes" onclick={() => (studio.batches.reading = undefined)}>
        <X />
      </button>
    </div>
    {#each notes as note, index (index)}<p>{note}</p>{/each}
    <form
      class="bar"
      onsubmit={(event) => {
        event.preventDefault();
        const chosen = new FormData(event.currentTarget).get("encoding") as string;
        void studio.attempt(() => readAs(chosen));
      }}
    >
      <select name="encoding" aria-label="Encoding" value={encoding ?? "utf-8"}>
        {#if encoding && !(encoding in ENCODINGS)}<option>{encoding}</option>{/if}
        {#each Object.entries(ENCODINGS) as [value, script] (value)}
          <option {value}>{script} ({value})</option>
        {/each}
      </select>
      <button class="small" disabled={!!checking}>Read again</button>
    </form>
  </div>
{/if}

<style>
  .icon {
    border-color: transparent;
    background: none;
  }

  form select {
    flex-basis: 100%;
  }
</style>
