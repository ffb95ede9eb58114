<!-- Asks the visitor before a large download, or before anything leaves the device. -->
<script lang="ts">
  import { formatBytes, formatDuration } from "../../index";
  import { SMALL_DOWNLOAD_BYTES } from "../shared/presets";
  import type { Consent } from "./frame.svelte";

  const { plan, leaving, answer }: Consent = $props();
</script>

<section class="card stack" aria-label={leaving ? "Server" : "Download"} aria-live="polite">
  {#if leaving}<p>{leaving}</p>{/if}
  {#if !leaving || plan.downloadBytes > SMALL_DOWNLOAD_BYTES}
    <p>
      This needs a download of <strong>{formatBytes(plan.downloadBytes)}</strong>, which your browser keeps for this
      site. A clip then takes about {formatDuration(plan.estimatedSeconds)} on this device.
    </p>
  {/if}
  <div class="buttons">
    <button class="primary" onclick={() => answer(true)}>
      {leaving ? "Send and generate" : `Download ${formatBytes(plan.downloadBytes)}`}
    </button>
    <button onclick={() => answer(false)}>Not now</button>
  </div>
</section>
