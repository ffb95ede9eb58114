<!-- The installs and the jobs that wait, if there are any. -->
<script lang="ts">
  import InstallStatus from "./InstallStatus.svelte";
  import Queue from "./Queue.svelte";
  import type { Studio } from "./studio.svelte";

  const { studio }: { studio: Studio } = $props();
  const installs = $derived(studio.installs.all);
</script>

<aside class="stack hide-if-empty" aria-label="Activity">
  {#if installs.length > 0}
    <ul class="cards" aria-label="Installs">
      {#each installs as install (install.id)}
        <li class="card stack tight">
          <p><strong>Installing {install.title}</strong></p>
          <InstallStatus {studio} {install} />
        </li>
      {/each}
    </ul>
  {/if}
  <Queue {studio} />
</aside>

<style>
  aside {
    gap: 0.6rem;
    padding: 0.85rem;
  }
</style>
