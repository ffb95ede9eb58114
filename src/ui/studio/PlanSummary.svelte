<!-- What a request would take on this device, said before anything is downloaded. -->
<script lang="ts">
  import { formatBytes, formatDuration, type DevicePlan, type Notice } from "../../index";
  import { explainError } from "../shared/explain-error";
  import { describeDevice } from "../shared/wording";
  import type { Planner } from "./planner.svelte";

  const { planner, isLive }: { planner: Planner; isLive: boolean } = $props();
  const { plan, refusal } = $derived(planner);

  /** The sentence about the device already says the first two, and the last changes nothing for a user. */
  const HIDDEN_NOTICES: Notice["code"][] = ["wasm", "software-adapter", "aac-fallback"];

  function describe({ estimatedSeconds, gpuBytes, downloadBytes }: DevicePlan): string {
    const download =
      downloadBytes > 0
        ? `after a download of ${formatBytes(downloadBytes)} that is kept for next time`
        : "with nothing to download";
    const each = isLive ? " for a second or so of speech" : "";
    return `About ${formatDuration(estimatedSeconds)}${each} ${describeDevice(gpuBytes)}, ${download}.`;
  }
</script>

{#if refusal}
  {const { text, link } = $derived(explainError(refusal))}
  <p>
    <strong class="refused">This will not run:</strong>
    {text}
    {#if link}<a href="#{link[0]}">{link[1]}</a>{/if}
    {#if refusal.code !== "invalid-request"}
      <button type="button" class="small" onclick={() => planner.checkAgain()}>Check again</button>
    {/if}
  </p>
{:else if plan}
  <p>
    <strong>Fits this device.</strong>
    {describe(plan)}
    {plan.notices.some(({ code }) => code === "remote") ? "The server's time comes on top." : ""}
  </p>
  {#each plan.notices.filter(({ code }) => !HIDDEN_NOTICES.includes(code)) as { message } (message)}
    <p>{message}</p>
  {/each}
{:else}
  <p>Measuring this device…</p>
{/if}

<style>
  strong {
    font-weight: 550;
    color: var(--text);
  }

  .refused {
    color: var(--warning);
  }
</style>
