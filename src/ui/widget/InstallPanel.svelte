<!-- Asks the visitor before the hub is contacted, and then shows the install. -->
<script lang="ts">
  import { singleClick } from "../shared/clicks";
  import EstimateLine from "../shared/EstimateLine.svelte";
  import InstallMeter from "../shared/InstallMeter.svelte";
  import { describeDownload, sizeOfFiles } from "../shared/wording";
  import type { Frame } from "./frame.svelte";

  const { frame }: { frame: Frame } = $props();
  const { installConsent, install } = $derived(frame);
</script>

{#if installConsent}
  {const { entry, answer } = $derived(installConsent)}
  <section class="card stack" aria-label="Install" aria-live="polite">
    <p>This needs <strong>{entry.title}</strong>, which is installed once for this site.</p>
    <div>
      <p class="muted">{describeDownload(entry)} That server sees your address, but not your words or pictures.</p>
      {#if entry.estimate}<EstimateLine estimate={entry.estimate} />{/if}
    </div>
    <div class="buttons">
      <button class="primary" onclick={singleClick(() => answer(true))}>
        Install{entry.downloadBytes > 0 ? `, ${sizeOfFiles(entry.downloadBytes, true)}` : ""}
      </button>
      <button onclick={singleClick(() => answer(false))}>Not now</button>
    </div>
  </section>
{:else if install}
  <section class="card stack" aria-label="Install">
    <p><strong>Installing {install.entry.title}</strong></p>
    <InstallMeter
      title={install.entry.title}
      progress={install.progress}
      halted={install.paused ? "Paused" : undefined}
    />
    <div class="buttons">
      <button onclick={singleClick(() => install.togglePause())}>{install.paused ? "Resume" : "Pause"}</button>
      <button onclick={singleClick(() => install.discard())}>Cancel</button>
    </div>
  </section>
{/if}
